"""Finds the GPU that a backend is to run on."""

import re
from typing import TYPE_CHECKING, Any

from partpaint.errors import PartPaintError
from partpaint_kernels.errors import GpuError

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device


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
