"""A strided view of GPU memory, with the little of NumPy's interface that painting needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from partpaint_kernels.device.launch import Launch, blocks

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device


@dataclass(frozen=True)
class Foreign:
    """Memory that somebody else allocated."""

    address: int
    device: "Device"
    owner: object = None


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """Speaks DLPack and `__cuda_array_interface__`, so `torch.from_dlpack` and `cupy.asarray` take it as it is."""

    memory: Any  # owns the bytes, and has their `address` and `device`
    shape: tuple[int, ...]
    dtype: np.dtype
    steps: tuple[int, ...]  # strides, in elements
    offset: int = 0

    @classmethod
    def dense(cls, memory: Any, shape: tuple[int, ...], dtype: Any) -> "DeviceArray":
        return cls(memory, tuple(shape), np.dtype(dtype), dense_strides(shape))

    @property
    def device(self) -> "Device":
        return self.memory.device

    @property
    def address(self) -> int:
        return int(self.memory.address + self.offset * self.dtype.itemsize)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def is_dense(self) -> bool:
        return all(n == 1 or a == b for n, a, b in zip(self.shape, self.steps, dense_strides(self.shape), strict=True))

    def is_same_view(self, other: object) -> bool:
        return isinstance(other, DeviceArray) and (other.address, other.steps) == (self.address, self.steps)

    def transpose(self, *axes: int) -> "DeviceArray":
        return replace(self, shape=tuple(self.shape[a] for a in axes), steps=tuple(self.steps[a] for a in axes))

    def swapaxes(self, first: int, second: int) -> "DeviceArray":
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.transpose(*axes)

    def __getitem__(self, key: Any) -> "DeviceArray":
        if key is ...:
            return self
        keys = list(key) if isinstance(key, tuple) else [key]
        at = keys.index(...) if ... in keys else len(keys)
        keys[at : at + 1] = [slice(None)] * (self.ndim - sum(k is not None and k is not ... for k in keys))
        axes, kept, offset = zip(self.shape, self.steps, strict=True), [], self.offset
        for index in keys:
            if index is None:
                kept.append((1, 1))
                continue
            length, step = next(axes)
            chosen = range(length)[index]
            offset += step * (chosen.start if isinstance(chosen, range) else chosen)
            if isinstance(chosen, range):
                kept.append((len(chosen), step * chosen.step))
        return DeviceArray(self.memory, tuple(n for n, _ in kept), self.dtype, tuple(s for _, s in kept), offset)

    def __setitem__(self, key: Any, values: "DeviceArray | np.ndarray") -> None:
        target = self[key]
        if (target.shape, target.dtype) != (values.shape, values.dtype):
            raise ValueError(f"cannot copy {values.dtype} {values.shape} into {target.dtype} {target.shape}")
        if not target.size or target.is_same_view(values):
            return
        if isinstance(values, np.ndarray):
            if target.is_dense:
                return self.device.upload(target.address, np.ascontiguousarray(values))
            values = self.device.staged(values)
        if target.ndim > 3:
            for index in range(target.shape[0]):
                target[index] = values[index]
            return
        self.device.launch(copying(values, target))

    def to_host(self) -> np.ndarray:
        source = self
        if not self.is_dense:
            source = self.device.temporary(self.shape, self.dtype)
            source[...] = self
        values = np.empty(self.shape, self.dtype)
        self.device.download(values, source.address)
        return values

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # No stream is named: a result is finished before it is handed over.
        strides = None if self.is_dense else tuple(step * self.dtype.itemsize for step in self.steps)
        data = (self.address, False)
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": strides}

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, self.device.ordinal

    def __dlpack__(self, **options: Any) -> Any:
        from cuda.core.utils import StridedMemoryView

        with self.device.active():
            return StridedMemoryView.from_cuda_array_interface(self, stream_ptr=-1).__dlpack__(**options)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"


def copying(source: DeviceArray, target: DeviceArray) -> Launch:
    """Between arrays of one shape, with at most three axes."""
    if source.ndim < 3:
        return copying(source[..., None], target[..., None])
    rows, columns, channels = target.shape
    arrays = {"source": source, "source_strides": source.steps, "target": target, "target_strides": target.steps}
    grid = (rows * blocks(columns * channels, 1024),)
    return Launch("copying.copy", grid, arrays | {"columns": columns, "channels": channels}, {"BLOCK": 1024})


def clearing(target: DeviceArray, overlap: bool = False) -> Launch:
    """Of a dense array."""
    constants = {"BLOCK": 1024, "OVERLAP": overlap}
    return Launch("copying.clear", (blocks(target.size, 1024),), {"target": target, "count": target.size}, constants)
