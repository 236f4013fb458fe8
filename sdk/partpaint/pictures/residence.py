"""Arrays on the host and on a GPU."""

from typing import Any

import numpy as np

from partpaint.errors import needs_extra

_DLPACK_CUDA = (2, 13)  # device and managed memory


def is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return False
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(array, "__cuda_array_interface__")


def view_of(array: Any) -> Any:
    """A NumPy array or a DeviceArray that shares the array's memory."""
    if not is_on_gpu(array):
        return np.asarray(array)
    with needs_extra("cuda"):
        from partpaint_kernels.device.exchange import borrow

        return borrow(array)


def on_host(array: Any) -> np.ndarray:
    return np.asarray(view_of(array).to_host() if is_on_gpu(array) else array)


def empty_beside(array: Any, shape: tuple[int, ...]) -> Any:
    """A new array of the same type, in the same place."""
    return array.device.empty(shape, array.dtype) if is_on_gpu(array) else np.empty(shape, array.dtype)


def finish(arrays: list[Any]) -> None:
    """Waits until those that are on a GPU have been written."""
    for device in {array.device for array in arrays if is_on_gpu(array)}:
        device.synchronize()
