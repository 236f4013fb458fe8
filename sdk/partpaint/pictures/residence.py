"""Arrays on the host and on a GPU."""

import re
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from partpaint.errors import PartPaintError, needs_extra
from partpaint_kernels.errors import GpuError

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device

_DLPACK_CUDA = (2, 13)  # device and managed memory


def gpu_number(device: Any) -> int | None:
    """From a number, "cuda:1", or a torch device. None is the current GPU."""
    if device is None:
        return None
    if not (found := re.fullmatch(r"cuda|(?:cuda:)?(\d{1,4})", str(device))):
        raise PartPaintError(f"device must be a GPU's number, such as 1 or 'cuda:1', not {device!r}")
    return int(found[1]) if found[1] else None


def find_gpu(device: int | None = None) -> "Device | None":
    """None if there is no such GPU, or nothing here to reach it with."""
    try:
        from partpaint_kernels.device.driver import Device

        return Device.current(device)
    except (ImportError, GpuError):
        return None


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
