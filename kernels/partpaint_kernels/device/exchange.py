"""Takes other libraries' GPU arrays without a copy."""

from typing import Any

import numpy as np

from partpaint_kernels.device.array import DeviceArray, Foreign, dense_strides
from partpaint_kernels.device.driver import Device
from partpaint_kernels.errors import GpuError


def borrow(array: Any) -> DeviceArray:
    """From DLPack or `__cuda_array_interface__`. Our stream waits for the work that its owner has queued."""
    if isinstance(array, DeviceArray):
        return array
    from cuda.core.utils import StridedMemoryView

    device = Device.current()
    with device.active():
        try:
            view = StridedMemoryView.from_any_interface(array, stream_ptr=device.stream)
            dtype = np.dtype(view.dtype)
        except (BufferError, RuntimeError, TypeError, NotImplementedError) as error:
            raise GpuError(f"cannot read the GPU array: {' '.join(str(error).split())}") from error
    if dtype.kind not in "buif":
        raise GpuError(f"cannot read a GPU array of {dtype}: use uint8, uint16, float16 or float32")
    if view.device_id != device.ordinal:
        raise GpuError(
            f"the array is on GPU {view.device_id} but painting runs on GPU {device.ordinal}: "
            "make the Painter while the array's GPU is the current one"
        )
    shape = tuple(view.shape)
    return DeviceArray(Foreign(view.ptr, device, view), shape, dtype, tuple(view.strides or dense_strides(shape)))
