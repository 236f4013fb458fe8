import numpy as np
import onnx
import pytest
import skimage.data
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from partpaint import Painter
from partpaint.backends.onnx_runtime import CpuBackend
from partpaint.backends.selfcheck import hole_error, sample_inputs
from partpaint.model.file import BUNDLED, Model
from partpaint.model.int8 import with_int8, without_int8
from partpaint.model.precision import to_half
from partpaint.model.runtime import start_session
from partpaint_export.int8 import quantise
from support.commands import refusal, succeed


@pytest.fixture(scope="module")
def int8(tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    for name in ("astronaut", "coffee", "rocket", "gravel"):
        Image.fromarray(getattr(skimage.data, name)()).save(folder / f"{name}.png")
    (folder / "broken.jpg").write_bytes(b"not a photo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantise, "PHOTOS", 2)
        patch.setattr(quantise, "SKIES", 1)
        succeed("export", BUNDLED, "-o", folder / "int8.onnx", "--int8", "--calibrate", folder)
    return Model.load(folder / "int8.onnx")


def test_it_loses_little_on_other_photos_and_leaves_no_steps_in_a_sky(int8, painter):
    assert len(without_int8(int8)[1]) > 15
    photos = [skimage.data.chelsea()[:256, x : x + 256] for x in (0, 190)] + [skimage.data.camera()[200:456, :256]]
    mask = np.zeros((256, 256), bool)
    mask[80:180, 60:200] = mask[:, 230:] = True
    quantised = Painter(int8.path, "cpu")
    scores = [[peak_signal_noise_ratio(p, each.inpaint(p, mask)) for p in photos] for each in (painter, quantised)]
    assert scores[0] != scores[1] and np.mean(scores[0]) - np.mean(scores[1]) < 0.2

    sky = np.linspace((70, 120, 200), (150, 180, 230), 256)[:, None].repeat(256, 1).round().astype(np.uint8)
    error = quantised.inpaint(sky, mask).astype(int) - sky
    assert np.abs(np.diff(error, axis=0)).max() <= 2 and np.abs(error[mask]).mean() < 1


@pytest.mark.parametrize("layer", ["fusion.weight", "decoder.4.skip.weight", "encoder.1.0.weight"])
def test_the_integer_kernels_compute_what_the_standard_nodes_mean(int8, layer):
    plain, scales = without_int8(int8)
    weights = np.abs(onnx.numpy_helper.to_array(next(t for t in plain.proto.graph.initializer if t.name == layer)))
    steps = scales["fusion.weight"]._replace(weights=weights.max((1, 2, 3)).astype(np.float32) / 7)
    one, inputs = with_int8(plain, {layer: steps}), sample_inputs(plain.info, 2, 64, 128)
    expected = start_session(one.proto).run(None, dict(zip(("image", "mask", "noise"), inputs, strict=True)))[0]
    ours, in_float = (hole_error(CpuBackend(each).run(*inputs)[0], expected, inputs[1]) for each in (one, plain))
    assert ours < in_float / 10


def test_the_float_model_is_still_inside(int8):
    plain, bundled = without_int8(int8)[0].proto, Model.load().proto
    assert plain.graph == bundled.graph and plain.metadata_props == bundled.metadata_props
    onnx.checker.check_model(to_half(int8.proto), full_check=True)


def test_tensorrt_builds_it_with_smaller_weights(int8, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    for precision in ("float16", "float32"):
        succeed(
            "build", int8.path, "-o", tmp_path / "a.engine", "--sizes", 256, "--batches", 1, "--precision", precision
        )
    assert (tmp_path / "a.engine").stat().st_size < 1.6 * BUNDLED.stat().st_size  # all in float32, it is over twice


def test_calibration_photos_are_required(tmp_path):
    assert "together" in refusal("export", BUNDLED, "-o", tmp_path / "model.onnx", "--int8")
    assert "no pictures" in refusal("export", BUNDLED, "-o", tmp_path / "model.onnx", "--int8", "--calibrate", tmp_path)
    assert not list(tmp_path.iterdir())
