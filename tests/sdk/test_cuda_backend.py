"""The GPU path against the CPU's."""

import threading

import cv2
import numpy as np
import pytest
import skimage.data

from partpaint import Painter, PartPaintError
from partpaint.backends import cuda, fastest_first
from partpaint.backends.cuda_build import every_variant
from partpaint.backends.selfcheck import textured_picture
from partpaint.framing import host
from partpaint.framing.device import SETTINGS, FramingOnDevice
from partpaint.framing.frame import Frame, Stencil
from partpaint.framing.windows import Window
from partpaint.model.file import Model
from partpaint_kernels.engine import Buffers, Engine
from partpaint_kernels.framing import Pipeline


def test_a_whole_picture_on_the_gpu_matches_the_cpu(device, small_windows, photo):
    pictures, mask = np.stack([photo[:60, :50], photo[40:, 100:]]), np.zeros((60, 50), bool)
    mask[20:40, 15:35] = True
    expected = Painter(backend="cpu").inpaint(pictures, mask)
    with Painter(backend="cuda") as painter:
        resident = device.staged(pictures[1])
        from_host, from_device = painter.inpaint([pictures[0], resident], [mask, device.staged(mask.view(np.uint8))])
    assert isinstance(from_host, np.ndarray) and from_device.__cuda_array_interface__["shape"] == (60, 50, 3)
    painted = np.stack([from_host, from_device.to_host()])
    np.testing.assert_array_equal(resident.to_host(), pictures[1])
    np.testing.assert_array_equal(painted[:, ~mask], pictures[:, ~mask])
    assert np.abs(painted.astype(int) - expected)[:, mask].mean() < 0.3


def test_a_backend_that_is_wrong_is_refused_and_auto_warns_as_it_passes_over_it(
    device, small_windows, monkeypatch, new_cache, caplog
):
    monkeypatch.setenv("PARTPAINT_CACHE", new_cache())
    monkeypatch.setattr(
        "partpaint.backends.BACKENDS",
        {"cuda": "partpaint.backends.cuda:CudaBackend", "cpu": "partpaint.backends.onnx_runtime:CpuBackend"},
    )
    enqueue = device.enqueue
    monkeypatch.setattr(device, "enqueue", lambda launches, stream: enqueue(launches[:4], stream))
    with pytest.raises(PartPaintError, match="cuda backend does not match the cpu backend"):
        Painter(backend="cuda")
    assert Painter().backend == "cpu"
    (warning,) = [record for record in caplog.records if record.levelname == "WARNING" and "using" in record.message]
    assert "cuda backend does not match" in warning.message


def gradient(height, width):
    y, x = np.mgrid[:height, :width] / 200
    return np.dstack([0.1 + x, 0.9 - y * x, 0.5 + 0 * y])


@pytest.mark.parametrize(
    ("make", "dtype", "channels", "scale", "seed"),
    [
        (textured_picture, "uint8", 3, 3, 6),
        (textured_picture, "uint16", 1, 2, 3),
        (textured_picture, "float16", 3, 1, 0),
        (gradient, "float32", 3, 2, 4),
        (textured_picture, "float64", 3, 2, 5),
    ],
)
def test_cutting_and_pasting_match_the_cpu(device, make, dtype, channels, scale, seed):
    info, (height, width) = Model.load().info, (40 * scale + 1, 70 * scale - 1)
    white = host.white_of(np.dtype(dtype))
    picture = (make(height, width)[..., :channels] * white).astype(dtype)
    hole, target = np.zeros((height, width), np.uint8), (slice(height - 21, height), slice(16, 40))
    hole[target][2:, 1:-2] = 255
    window = Window((slice(0, height), slice(0, width)), scale, (64, 128), target, np.ones((3, 3), bool))
    expected, resident = picture.copy(), device.staged(picture[:, ::-1])[:, ::-1]
    stencil = Stencil(window, hole, hole, seed, info)
    reference, size = Frame(stencil, expected), stencil.network_size

    buffers = Buffers.allocate(device.empty, (2, *size), info.noise_shape(*size), info.cell_size)
    painting = np.ascontiguousarray(textured_picture(*size, seed=1).transpose(2, 0, 1))
    source = np.random.default_rng(0).integers(0, buffers.source.size // 2, buffers.source.shape[1:], np.int32)
    buffers.painting[...], buffers.source[...] = np.stack([painting] * 2), np.stack([source] * 2)
    framing, pipeline = FramingOnDevice(device), Pipeline(Engine(buffers, lambda stream: None), SETTINGS)

    def paint(*pictures):
        with device.active():
            framing.paint([(pipeline, [Frame(stencil, each) for each in pictures])])

    paint(white - picture[::-1] if white == 1 else ~picture, picture[::-1].copy())  # which must leave nothing behind
    paint(resident, on_host := picture.copy())
    image, mask = host.cut(reference)
    host.paste(reference, image, painting, source)

    assert (expected != picture).any()
    for slot, painted in enumerate([resident.to_host(), on_host]):
        np.testing.assert_allclose(buffers.image[slot].to_host(), image, atol=1e-5)
        np.testing.assert_array_equal(buffers.mask[slot].to_host(), mask)
        np.testing.assert_array_equal(buffers.noise[slot].to_host(), stencil.noise)
        np.testing.assert_array_equal(painted[hole == 0], picture[hole == 0])
        assert np.abs(painted.astype(float) - expected)[hole > 0].mean() < 0.02 / 255 * white

    if white == 1:
        resident[:2, :2] = np.full((2, 2, 3), np.nan, dtype)
        with pytest.raises(PartPaintError, match="0 to 1"):
            paint(resident, picture.copy())
        buffers.painting[1, 2, :1, :1] = np.full((1, 1), np.inf, np.float32)
        with pytest.raises(PartPaintError, match="not finite"):
            paint(picture.copy(), picture.copy())


def test_one_call_with_many_windows_kinds_and_waves_matches_the_cpu(device, small_windows, photo):
    """Thin strokes take several waves, a deep hole is reduced, and transparent pixels are unknown but not painted."""
    strokes, deep = np.zeros((2, 100, 150), np.uint8)
    cv2.line(strokes, (5, 10), (140, 80), 255, 3)
    deep[30:75, 50:95] = 255
    clear = np.dstack([photo, np.full((100, 150), 255, np.uint8)])
    clear[:, 100:, 3] = 0
    pictures, masks = [photo, photo[..., 0] / np.float32(255), clear], [strokes, deep, deep]
    expected = Painter(backend="cpu").inpaint(pictures, masks, seed=6)
    for ours, theirs, picture, mask in zip(
        Painter(backend="cuda").inpaint(pictures, masks, seed=6), expected, pictures, masks, strict=True
    ):
        np.testing.assert_array_equal(ours[mask == 0], picture[mask == 0])
        assert np.abs(ours.astype(float) - theirs)[mask > 0].mean() < 0.3 / 255 * host.white_of(picture.dtype)


def test_starting_has_every_other_kernel_compiled_in_the_background_until_it_closes(device, small_windows, monkeypatch):
    asked, stop = [], threading.Event()
    monkeypatch.setattr(cuda, "compile_in_background", lambda name, variants, arch: asked.extend(variants()) or stop)
    with Painter(backend="cuda"):
        assert asked == every_variant(Model.load(), device.gpu) and not stop.is_set()
    assert stop.is_set()


def test_auto_tries_nvidias_libraries_first_where_our_kernels_have_no_tensor_cores(device, monkeypatch):
    model = Model.load()
    monkeypatch.setattr(device, "gpu", device.gpu._replace(arch=80))
    assert fastest_first(model) == ["cuda", "tensorrt", "onnx-cuda", "cpu"]
    monkeypatch.setattr(device, "gpu", device.gpu._replace(arch=75))
    assert fastest_first(model) == ["tensorrt", "onnx-cuda", "cuda", "cpu"]


def test_the_cpu_backend_paints_gpu_arrays_with_alpha_and_far_sides(device, painter, photo):
    picture = np.dstack([photo[:20, :30], np.full((20, 30), 200, np.uint8)])
    out = device.empty((25, 140, 4), np.uint8)
    assert painter.outpaint(device.staged(picture), left=110, bottom=5, out=out) is out
    np.testing.assert_array_equal(out.to_host(), painter.outpaint(picture, left=110, bottom=5))


@pytest.fixture(
    params=["cuda", *(pytest.param(name, marks=pytest.mark.real_gpu) for name in ("tensorrt", "onnx-cuda"))]
)
def on_gpu(device, request):
    try:
        return Painter(backend=request.param)
    except PartPaintError as error:
        if "not installed" not in str(error):
            raise
        pytest.skip(str(error))


def test_a_real_photo_on_each_gpu_backend(on_gpu, painter):
    picture, mask = skimage.data.rocket(), np.zeros((427, 640), bool)
    mask[120:410, 290:350] = True
    painted = on_gpu.inpaint(picture, mask)
    np.testing.assert_array_equal(painted, on_gpu.inpaint(picture, mask))
    assert np.abs(painted.astype(int) - painter.inpaint(picture, mask))[mask].mean() < 0.3
    for level in (0, 255):
        flat = np.full_like(picture, level)
        assert np.abs(on_gpu.inpaint(flat, mask).astype(int) - flat).max() <= 1


@pytest.mark.slow
def test_a_real_photo_is_extended_as_on_the_cpu(on_gpu, device, painter, request):
    if (on_gpu.backend, device.name) == ("cuda", "Emulated Orin"):
        reason = "it is 0.38 from the CPU: cells borrow other detail, and each step paints from the last"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    picture = skimage.data.rocket()
    wide = on_gpu.outpaint(picture, aspect="21:9")
    assert np.abs(wide.astype(int) - painter.outpaint(picture, aspect="21:9")).mean() < 0.3


@pytest.mark.real_gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_other_libraries_arrays_stay_on_the_gpu(library, photo, hole):
    module, painter = pytest.importorskip(library), Painter(backend="cuda")
    put = (lambda values: module.tensor(values, device="cuda")) if library == "torch" else module.asarray
    planar = put(np.ascontiguousarray(photo.transpose(2, 0, 1)))
    result, expected = painter.inpaint(module.moveaxis(planar, 0, 2), put(hole > 0)), put(painter.inpaint(photo, hole))
    assert (module.from_dlpack(result) == expected).all() and (module.asarray(result) == expected).all()
    out = module.zeros_like(expected)
    assert painter.inpaint(put(photo), hole, out=out) is out and (out == expected).all()
