import itertools
import os

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import settings

from partpaint import Painter
from partpaint.backends.devices import find_gpu
from partpaint.framing.windows import Layout
from support.emulator import Settings

# Tests run side by side, where thread pools would only spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def _find_gpus():
    """One of each architecture, real or emulated."""
    found = map(find_gpu, itertools.count())
    return {f"sm_{device.gpu.arch}": device for device in itertools.takewhile(bool, found)}


GPUS, IS_EMULATED = _find_gpus(), Settings.from_environment() is not None
if IS_EMULATED and not GPUS:
    raise RuntimeError("the emulator has not started, so every GPU test would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "device" in item.fixturenames or item.get_closest_marker("real_gpu"):
            item.add_marker("gpu")


def pytest_runtest_setup(item):
    for marker, is_unmet, reason in (
        ("real_gpu", IS_EMULATED or not GPUS, "needs a real NVIDIA GPU"),
        ("gpu", not GPUS, "needs an NVIDIA GPU, or the emulator"),
        ("emulated", not IS_EMULATED, "needs the emulator"),
        ("no_gpu", GPUS, "checks what happens without a GPU"),
    ):
        if is_unmet and item.get_closest_marker(marker):
            pytest.skip(reason)


@pytest.fixture(scope="session")
def new_cache(request, tmp_path_factory):
    """Makes an empty cache, but for compiled kernels, which all runs share."""

    def make():
        folder = tmp_path_factory.mktemp("cache")
        (folder / "kernels").symlink_to(request.config.cache.mkdir("kernels"))
        return str(folder)

    return make


@pytest.fixture(scope="session", autouse=True)
def _own_cache(new_cache):
    os.environ["PARTPAINT_CACHE"] = new_cache()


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


@pytest.fixture(params=GPUS or ["none"])
def device(request):
    """Each GPU in turn, as the current one."""
    from cuda.bindings import driver

    driver.cuCtxPushCurrent(GPUS[request.param].context.handle)
    yield GPUS[request.param]
    driver.cuCtxPopCurrent()


@pytest.fixture
def small_windows(monkeypatch):
    """For tests of all that is around the network, which is slow to emulate."""
    monkeypatch.setattr(Layout, "of", lambda info: Layout(info, (64,)))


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
