"""Arrays on the host and on a GPU."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from partpaint.errors import needs_extra

_DLPACK_CUDA = (2, 13)  # device and managed memory


def within(stream: Any) -> AbstractContextManager[None]:
    """Orders the block's work on the current GPU as if it were on the caller's stream."""
    return _exchange().within(stream)


@cache
def _exchange() -> Any:
    with needs_extra("cuda"):
        return import_module("partpaint_kernels.device.exchange")


def is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return False
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(array, "__cuda_array_interface__")


def view_of(array: Any) -> Any:
    """A NumPy array or a DeviceArray that shares the array's memory."""
    return _exchange().borrow(array) if is_on_gpu(array) else np.asarray(array)


def on_host(array: Any) -> np.ndarray:
    return np.asarray(view_of(array).to_host() if is_on_gpu(array) else array)


def empty_beside(array: Any, shape: tuple[int, ...]) -> Any:
    """A new array of the same type, in the same place."""
    return array.device.temporary(shape, array.dtype) if is_on_gpu(array) else np.empty(shape, array.dtype)


def finish(arrays: list[Any]) -> None:
    """Makes those that are on a GPU ready for the caller."""
    for array in arrays:
        if is_on_gpu(array):
            array.hand_over()
