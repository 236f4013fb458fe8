"""The cuda backend inside an application: its driver calls, other libraries' arrays, streams and several GPUs."""

import pickle
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from partpaint import Painter, PartPaintError
from partpaint.backends.devices import find_gpu
from partpaint.backends.onnx_runtime import CUDA_PROVIDER, onnxruntime
from partpaint_kernels.device.context import call
from partpaint_kernels.device.exchange import borrow
from partpaint_kernels.device.memory import pinned

WAITS = {"cuStreamSynchronize", "cuCtxSynchronize", "cuEventSynchronize"}


@pytest.fixture
def on_gpu(device, small_windows):
    with Painter(backend="cuda") as painter:
        yield painter


@pytest.fixture
def picture(photo):
    return photo[20:84, 40:104].copy()


@pytest.fixture
def stream(device):
    return call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)


def box(place):
    mask = np.zeros((64, 64), bool)
    mask[place : place + 12, 20:36] = True
    return mask


def calls_of(work):
    from support.emulator.driver.entry import calls

    before = calls.copy()
    work()
    return calls - before


def write(device, array, values, stream):
    """As an application's own work on its stream, which has not finished. Returns what must outlive it."""
    staged = pinned(device, values.nbytes)
    staged[:] = values.ravel().view(np.uint8)
    call(cuda.cuMemcpyHtoDAsync, array.address, staged.ctypes.data, values.nbytes, stream)
    return staged


def read(device, address, like, stream):
    staged = pinned(device, like.nbytes)
    call(cuda.cuMemcpyDtoHAsync, staged.ctypes.data, address, like.nbytes, stream)
    return staged.view(like.dtype).reshape(like.shape)


@pytest.mark.emulated
@pytest.mark.parametrize("count", [1, 16])
def test_a_warm_batch_is_one_upload_one_graph_one_download_and_one_wait(on_gpu, picture, count):
    pictures = np.stack([picture] * count)
    on_gpu.inpaint(pictures, [box(index) for index in range(count)])
    calls = calls_of(lambda: on_gpu.inpaint(pictures, [box(20 + index) for index in range(count)]))
    once = "CtxPushCurrent MemcpyHtoDAsync MemcpyDtoDAsync GraphLaunch MemcpyDtoHAsync StreamSynchronize CtxPopCurrent"
    assert calls == Counter(f"cu{name}" for name in once.split())


@pytest.mark.emulated
def test_a_warm_gpu_frame_with_a_new_mask_allocates_nothing_and_waits_once(device, on_gpu, picture):
    frame, out = device.staged(picture), device.empty(picture.shape, picture.dtype)
    on_gpu.inpaint(frame, box(3), out=out)
    calls = calls_of(lambda: on_gpu.inpaint(frame, box(9), out=out))
    assert calls.total() == 8 and calls["cuMemcpyDtoDAsync"] == 2 and calls["cuStreamSynchronize"] == 1
    assert not any("Alloc" in name for name in calls)


def test_calls_on_a_stream_follow_its_work_and_lead_what_comes_next(device, on_gpu, picture, stream):
    frame, pending = device.empty(picture.shape, picture.dtype), []
    pictures = [np.roll(picture, 5 * turn, 1) for turn in range(3)]
    expected = [on_gpu.inpaint(each, box(9 * turn)) for turn, each in enumerate(pictures)]
    for turn, each in enumerate(pictures):  # each result is dropped, and the frame overwritten, before any has run
        source, result = write(device, frame, each, stream), on_gpu.inpaint(frame, box(9 * turn), stream=stream)
        assert result.__cuda_array_interface__["stream"] == int(stream)
        pending.append((source, read(device, result.address, each, stream)))
    del result
    call(cuda.cuStreamSynchronize, stream)
    np.testing.assert_array_equal([painted for _, painted in pending], expected)


@pytest.mark.emulated
def test_a_call_on_a_stream_never_waits(device, on_gpu, picture, stream):
    frame, named = device.staged(picture), SimpleNamespace(cuda_stream=int(stream))  # as torch's is
    on_gpu.inpaint(frame, box(0))
    assert not WAITS & calls_of(lambda: [on_gpu.inpaint(frame, box(9), stream=named).shape for _ in range(2)]).keys()


def test_bad_pixels_on_a_stream_are_reported_by_the_next_call_or_on_closing(device, on_gpu, picture, stream):
    bad = device.staged(picture.astype(np.float32))
    on_gpu.inpaint(bad, box(0), stream=stream)
    call(cuda.cuStreamSynchronize, stream)
    with pytest.raises(PartPaintError, match=r"earlier call.*0 to 1"):
        on_gpu.inpaint(picture, box(0))
    on_gpu.inpaint(bad, box(0), stream=stream)
    with pytest.raises(PartPaintError, match=r"earlier call.*0 to 1"):
        on_gpu.close()


def test_a_stream_that_is_being_captured_or_is_none_at_all_is_refused(device, painter, picture, stream):
    for wrong in ("default", 1.5, -1, object()):
        with pytest.raises(PartPaintError, match="stream= must be"):
            painter.inpaint(picture, box(0), stream=wrong)
    call(cuda.cuStreamBeginCapture, stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    with pytest.raises(PartPaintError, match="cannot be captured"):
        painter.inpaint(picture, box(0), stream=stream)
    call(cuda.cuStreamEndCapture, stream)


@pytest.mark.parametrize("version", [0, 1, 2, 3])
def test_every_version_of_the_array_interface_is_taken(device, picture, stream, version):
    planar = device.empty((3, 64, 64), np.uint8)
    _source = write(device, planar, picture.transpose(2, 0, 1), stream if version == 3 else 0)
    interface = {"version": version, "shape": (64, 64, 3), "typestr": "|u1", "data": (planar.address, False)}
    interface |= {"strides": (64, 1, 64 * 64)} | ({"stream": int(stream)} if version == 3 else {})
    np.testing.assert_array_equal(borrow(SimpleNamespace(__cuda_array_interface__=interface)).to_host(), picture)


def test_dlpack_in_and_out_and_a_result_outlives_an_unknown_readers_work(device, on_gpu, picture, stream):
    frame = device.staged(picture)
    foreign = SimpleNamespace(__dlpack__=frame.__dlpack__, __dlpack_device__=frame.__dlpack_device__)
    result = on_gpu.inpaint(foreign, box(9))
    painted = read(device, result.__cuda_array_interface__["data"][0], picture, stream)
    del result
    expected = on_gpu.inpaint(picture, box(9))
    call(cuda.cuStreamSynchronize, stream)
    np.testing.assert_array_equal(painted, expected)


@pytest.mark.gpu
def test_device_chooses_the_gpu_and_an_array_on_another_is_refused(small_windows, picture):
    first, second = find_gpu(0), find_gpu(1)
    if second is None:
        pytest.skip("needs two GPUs")
    painter = pickle.loads(pickle.dumps(Painter(device="cuda:1")))
    assert painter.backend == "cuda" and painter.inpaint(second.staged(picture), box(9)).device is second
    with pytest.raises(PartPaintError, match="on GPU 0, but this Painter runs on GPU 1: make it with device=0"):
        painter.inpaint(first.staged(picture), box(9))
    with pytest.raises(PartPaintError, match="no GPU 99"):
        Painter(device=99)


def test_onnx_cuda_runs_on_the_current_gpu_or_the_one_given(device, monkeypatch):
    def start_session(proto, provider):
        raise RuntimeError(f"GPU {provider[1]['device_id']}")

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA_PROVIDER])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr("partpaint.backends.onnx_runtime.start_session", start_session)
    for given, expected in ((None, device.ordinal), (5, 5)):
        with pytest.raises(PartPaintError, match=f"GPU {expected}$"):
            Painter(backend="onnx-cuda", device=given)


@pytest.mark.parametrize(("given", "message"), [(0, "does not use"), (-1, "GPU's number"), ("cpu", "GPU's number")])
def test_a_device_that_cannot_be_meant_is_refused(given, message):
    with pytest.raises(PartPaintError, match=message):
        Painter(backend="cpu", device=given)


@pytest.mark.parametrize("setting", ["1", "0"])
def test_launches_overlap_from_sm_90_unless_that_is_turned_off(device, small_windows, monkeypatch, picture, setting):
    overlaps, launch = [], cuda.cuLaunchKernelEx
    monkeypatch.setenv("PARTPAINT_OVERLAP", setting)
    monkeypatch.setattr(cuda, "cuLaunchKernelEx", lambda *given: overlaps.append(given[0].numAttrs) or launch(*given))
    painter = Painter(backend="cuda")
    overlaps.clear()
    painter.inpaint(picture, box(9))
    assert len(overlaps) > 50 and sum(overlaps) == (len(overlaps) - 1) * (setting == "1" and device.gpu.arch >= 90)
