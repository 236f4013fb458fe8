"""The GPU path against the CPU's. Without a GPU it runs under the interpreter, so the pictures are small."""

import numpy as np
import pytest
import skimage.data

from partpaint import Painter, PartPaintError
from partpaint.backends.gpu import GpuBackend
from partpaint.backends.selfcheck import textured_picture
from partpaint.framing import host
from partpaint.framing.device import FramingOnDevice, raise_faults
from partpaint.framing.frame import Frame, Stencil
from partpaint.framing.windows import Layout, Window
from partpaint.model.file import Model
from partpaint_kernels.engine import Buffers


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(Layout, "of", lambda info: Layout(info, (64,)))


def test_a_whole_picture_on_the_gpu_matches_the_cpu(device, small_windows, monkeypatch, photo):
    monkeypatch.setattr(GpuBackend, "batches", (2,))  # one engine, since each takes the interpreter a while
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


def test_a_backend_that_is_wrong_is_refused_and_auto_passes_over_it(device, small_windows, monkeypatch, tmp_path):
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path))
    monkeypatch.setattr(
        "partpaint.backends.BACKENDS",
        {"cuda": "partpaint.backends.cuda:CudaBackend", "cpu": "partpaint.backends.onnx_runtime:CpuBackend"},
    )
    enqueue = device.enqueue
    monkeypatch.setattr(device, "enqueue", lambda launches, stream: enqueue(launches[:4], stream))
    with pytest.raises(PartPaintError, match="cuda backend does not match the cpu backend"):
        Painter(backend="cuda")
    assert Painter().backend == "cpu"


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
    reference, frame, size = Frame(stencil, expected), Frame(stencil, resident), stencil.network_size

    buffers = Buffers.allocate(device, (1, *size), info.noise_shape(*size), info.cell_size)
    painting = np.ascontiguousarray(textured_picture(*size, seed=1).transpose(2, 0, 1))
    source = np.random.default_rng(0).integers(0, buffers.source.size, buffers.source.shape[1:], np.int32)
    buffers.painting[0], buffers.source[0], faults = painting, source, device.staged(np.zeros(2, np.int32))
    framing = FramingOnDevice(frame, buffers, 0, faults)
    # Another picture goes first when the sums of the trend matter, to show that it leaves nothing behind.
    for each in [Frame(stencil, 1 - picture[::-1])] * (make is gradient) + [frame]:
        framing.cut(each)
        framing.paste(each)
    image, mask = host.cut(reference)
    host.paste(reference, image, painting, source)

    np.testing.assert_allclose(buffers.image[0].to_host(), image, atol=1e-5)
    np.testing.assert_array_equal(buffers.mask[0].to_host(), mask)
    np.testing.assert_array_equal(buffers.noise[0].to_host(), stencil.noise)
    np.testing.assert_array_equal(resident.to_host()[hole == 0], picture[hole == 0])
    assert (expected != picture).any() and not faults.to_host().any()
    assert np.abs(resident.to_host().astype(float) - expected)[hole > 0].mean() < 0.02 / 255 * white

    if white == 1:
        resident[:2, :2] = np.full((2, 2, 3), np.nan, dtype)
        framing.cut(frame)
        with pytest.raises(PartPaintError, match="0 to 1"):
            raise_faults(faults)
        raise_faults(faults)


def test_the_cpu_backend_paints_gpu_arrays_with_alpha_and_far_sides(device, painter, photo):
    picture = np.dstack([photo[:20, :30], np.full((20, 30), 200, np.uint8)])
    out = device.empty((25, 140, 4), np.uint8)
    assert painter.outpaint(device.staged(picture), left=110, bottom=5, out=out) is out
    np.testing.assert_array_equal(out.to_host(), painter.outpaint(picture, left=110, bottom=5))


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["cuda", "tensorrt", "onnx-cuda"])
def test_a_real_photo_on_each_gpu_backend(backend, painter):
    try:
        on_gpu = Painter(backend=backend)
    except PartPaintError as error:
        if "not installed" not in str(error):
            raise
        pytest.skip(str(error))
    picture, mask = skimage.data.rocket(), np.zeros((427, 640), bool)
    mask[120:410, 290:350] = True
    painted = on_gpu.inpaint(picture, mask)
    np.testing.assert_array_equal(painted, on_gpu.inpaint(picture, mask))
    assert np.abs(painted.astype(int) - painter.inpaint(picture, mask))[mask].mean() < 0.3
    for level in (0, 255):
        flat = np.full_like(picture, level)
        assert np.abs(on_gpu.inpaint(flat, mask).astype(int) - flat).max() <= 1
    wide = on_gpu.outpaint(picture, aspect="21:9")
    assert np.abs(wide.astype(int) - painter.outpaint(picture, aspect="21:9")).mean() < 0.3


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_other_libraries_arrays_stay_on_the_gpu(library, photo, hole):
    module, painter = pytest.importorskip(library), Painter(backend="cuda")
    put = (lambda values: module.tensor(values, device="cuda")) if library == "torch" else module.asarray
    planar = put(np.ascontiguousarray(photo.transpose(2, 0, 1)))
    result, expected = painter.inpaint(module.moveaxis(planar, 0, 2), put(hole > 0)), put(painter.inpaint(photo, hole))
    assert (module.from_dlpack(result) == expected).all() and (module.asarray(result) == expected).all()
    out = module.zeros_like(expected)
    assert painter.inpaint(put(photo), hole, out=out) is out and (out == expected).all()
