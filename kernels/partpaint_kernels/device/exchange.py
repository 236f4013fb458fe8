"""Takes other libraries' GPU arrays without a copy, and their streams."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda

from partpaint_kernels.device.array import DeviceArray, Foreign, dense_strides
from partpaint_kernels.device.driver import LEGACY_STREAM, Device
from partpaint_kernels.errors import GpuError


def borrow(array: Any) -> DeviceArray:
    """From DLPack or `__cuda_array_interface__`. Our stream waits for the work that its owner has queued."""
    if isinstance(array, DeviceArray):
        return array
    try:
        borrowed = _from_dlpack(array) if hasattr(array, "__dlpack__") else _from_interface(array)
    except GpuError:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
        raise GpuError(f"cannot read the GPU array: {' '.join(str(error).split())}") from error
    if borrowed.dtype.kind not in "buif":
        raise GpuError(f"cannot read a GPU array of {borrowed.dtype}: use uint8, uint16, float16 or float32")
    return borrowed


def _from_dlpack(array: Any) -> DeviceArray:
    from cuda.core.utils import StridedMemoryView

    device = Device.current(int(array.__dlpack_device__()[1]))
    with device.active():
        view = StridedMemoryView.from_dlpack(array, stream_ptr=device.stream)
    shape = tuple(view.shape)
    steps = tuple(view.strides or dense_strides(shape))
    return DeviceArray(Foreign(view.ptr, device, view), shape, np.dtype(view.dtype), steps)


def _from_interface(array: Any) -> DeviceArray:
    """Of any version. cuda.core takes only the third, which added nothing but the stream."""
    interface, device = array.__cuda_array_interface__, Device.current()
    shape, dtype, address = tuple(map(int, interface["shape"])), np.dtype(interface["typestr"]), interface["data"][0]
    strides = interface.get("strides") or [step * dtype.itemsize for step in dense_strides(shape)]
    if interface.get("mask") is not None or any(stride % dtype.itemsize for stride in strides):
        raise ValueError("it is masked, or its strides are not whole elements")
    if 0 not in shape:
        attribute = cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        device = Device.current(int(device.context.call(cuda.cuPointerGetAttribute, attribute, int(address))))
    if stream := interface.get("stream"):
        device.order(stream, device.stream)
    steps = tuple(int(stride) // dtype.itemsize for stride in strides)
    return DeviceArray(Foreign(int(address), device, array), shape, dtype, steps)


def within(stream: Any) -> AbstractContextManager[None]:
    return Device.current().within(stream_handle(stream), stream)


def stream_handle(stream: Any) -> int:
    """Of a stream from torch, CuPy, PyCUDA, cuda.core or cuda-bindings, or one that is given as a number."""
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = next(
            (getattr(stream, name) for name in ("cuda_stream", "ptr", "handle") if hasattr(stream, name)), stream
        )
    if isinstance(handle, bool | float | str) or not hasattr(handle, "__int__") or int(handle) < 0:
        raise GpuError(f"stream= must be a CUDA stream or its handle, not {stream!r}")
    return int(handle) or LEGACY_STREAM
