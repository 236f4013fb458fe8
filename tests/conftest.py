import os

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import settings

from partpaint import Painter
from partpaint_kernels.errors import GpuError

# Tests run side by side, where thread pools would only spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def _find_gpu():
    from partpaint_kernels.device.driver import Device

    try:
        return Device.current()
    except GpuError:
        return None


GPU = _find_gpu()
# Triton reads this when a kernel is defined. With a GPU, the same tests run on it instead.
os.environ["TRITON_INTERPRET"] = "0" if GPU else "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not GPU:
        pytest.skip("needs an NVIDIA GPU")
    if item.get_closest_marker("no_gpu") and GPU:
        pytest.skip("checks what happens without a GPU")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["PARTPAINT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def painter():
    with Painter(backend="cpu") as painter:
        yield painter


@pytest.fixture(scope="session")
def photo():
    picture = cv2.resize(skimage.data.coffee(), (150, 100), interpolation=cv2.INTER_AREA)
    picture.flags.writeable = False
    return picture


@pytest.fixture
def hole():
    return cv2.circle(np.zeros((100, 150), np.uint8), (60, 50), 16, 255, -1)


@pytest.fixture
def device(monkeypatch):
    """The GPU if there is one, or else Triton's interpreter in its place."""
    if GPU:
        return GPU
    from partpaint_kernels.device.driver import Device
    from support.interpreter import InterpretedDevice

    interpreted = InterpretedDevice()
    monkeypatch.setattr(Device, "current", lambda: interpreted)
    return interpreted


@pytest.fixture(scope="session")
def paper_model(tmp_path_factory):
    """A small model in the paper's layout, with random weights, exported from the authors' kind of checkpoint."""
    import torch

    from support.commands import run
    from support.paper import authors_weights

    folder = tmp_path_factory.mktemp("paper")
    torch.save({"iteration": 7, "params": authors_weights(size=128, width=16)}, folder / "g.pth")
    result = run("export", folder / "g.pth", "-o", folder / "paper.onnx")
    assert result.exit_code == 0, result.output
    return folder / "paper.onnx"
