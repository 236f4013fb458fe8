"""A strided view of GPU memory, with the little of NumPy's interface that painting needs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from partpaint_kernels.device.launch import Launch, blocks
from partpaint_kernels.errors import GpuError
from partpaint_kernels.programs.descriptor import dtype_code

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device

BYTE = np.dtype(np.uint8)


@dataclass(frozen=True)
class Foreign:
    """Memory that somebody else allocated."""

    address: int
    device: "Device | None"
    owner: object = None


@lru_cache(256)
def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False, slots=True, repr=False)
class DeviceArray:
    """Speaks DLPack and `__cuda_array_interface__`, so `torch.from_dlpack` and `cupy.asarray` take it as it is."""

    memory: Any  # owns the bytes, and has their `address` and `device`
    shape: tuple[int, ...]
    dtype: np.dtype
    steps: tuple[int, ...]  # strides, in elements
    offset: int = 0

    @classmethod
    def dense(cls, memory: Any, shape: tuple[int, ...], dtype: Any) -> "DeviceArray":
        return cls(memory, tuple(shape), np.dtype(dtype), dense_strides(tuple(shape)))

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

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_dense(self) -> bool:
        dense = dense_strides(self.shape)
        return self.steps == dense or all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.steps, dense, strict=True)
        )

    def untyped(self, name: str) -> dict[str, Any]:
        """As the arguments of a kernel that takes any dtype."""
        first_byte = DeviceArray(self.memory, (), BYTE, (), self.offset * self.dtype.itemsize)
        return {name: first_byte, f"{name}_strides": self.steps, "dtype": dtype_code(self.dtype)}

    def transpose(self, *axes: int) -> "DeviceArray":
        shape, steps = tuple(self.shape[a] for a in axes), tuple(self.steps[a] for a in axes)
        return DeviceArray(self.memory, shape, self.dtype, steps, self.offset)

    def swapaxes(self, first: int, second: int) -> "DeviceArray":
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.transpose(*axes)

    def __getitem__(self, key: Any) -> "DeviceArray":
        if key is ...:
            return self
        keys, shape, steps, offset, axis = key if isinstance(key, tuple) else (key,), [], [], self.offset, 0
        for index in keys:
            if index is None:
                shape.append(1)
                steps.append(1)
            elif index is ...:
                skipped = slice(axis, axis + self.ndim - sum(k is not None and k is not ... for k in keys))
                shape, steps, axis = [*shape, *self.shape[skipped]], [*steps, *self.steps[skipped]], skipped.stop
            else:
                chosen, step, axis = range(self.shape[axis])[index], self.steps[axis], axis + 1
                offset += step * (chosen.start if isinstance(chosen, range) else chosen)
                if isinstance(chosen, range):
                    shape.append(len(chosen))
                    steps.append(step * chosen.step)
        return DeviceArray(self.memory, (*shape, *self.shape[axis:]), self.dtype, (*steps, *self.steps[axis:]), offset)

    def __setitem__(self, key: Any, values: "DeviceArray | np.ndarray") -> None:
        target, device = self[key], self.device
        if (target.shape, target.dtype) != (values.shape, values.dtype):
            raise ValueError(f"cannot copy {values.dtype} {values.shape} into {target.dtype} {target.shape}")
        if not target.size:
            return
        if isinstance(values, np.ndarray):
            if target.is_dense:
                values = np.ascontiguousarray(values)
                return device.upload(target.address, values.ctypes.data, values.nbytes)
            values = device.staged(values)
        if values.device is not device:
            raise GpuError(f"one array is on GPU {values.device.ordinal} and another on {device.ordinal}: use one GPU")
        if (target.address, target.steps) == (values.address, values.steps):
            return
        if target.is_dense and values.is_dense:
            device.copy(target.address, values.address, target.nbytes)
        elif target.ndim > 3:
            for index in range(target.shape[0]):
                target[index] = values[index]
        else:
            device.launch(copying(values, target))

    def to_host(self) -> np.ndarray:
        source, values = self, np.empty(self.shape, self.dtype)
        if not self.is_dense:
            source = self.device.temporary(self.shape, self.dtype)
            source[...] = self
        self.device.download(values.ctypes.data, source.address, values.nbytes)
        self.device.synchronize()
        return values

    def hand_over(self) -> None:
        """Makes it ready for the caller: on their stream if they gave one, or else by waiting."""
        if caller := self.device.caller:
            self._readers[caller[0]] = caller[1]
        else:
            self.device.synchronize()

    @property
    def _readers(self) -> dict[int | None, Any]:
        return getattr(self.memory, "readers", {})

    def _interface(self) -> dict[str, Any]:
        strides = None if self.is_dense else tuple(step * self.dtype.itemsize for step in self.steps)
        data = (self.address, False)
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": strides}

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        stream = next(filter(None, reversed(self._readers)), None)
        self._readers.setdefault(stream)
        return self._interface() | {"stream": stream}

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, self.device.ordinal

    def __dlpack__(self, **options: Any) -> Any:
        from cuda.core.utils import StridedMemoryView

        device, stream = self.device, options.pop("stream", None) or 1  # which is the default stream
        with device.active():
            if stream not in self._readers:
                if any(self._readers) and stream != -1:
                    device.order(device.stream, stream)
                self._readers[None] = None  # nothing keeps that stream alive
            exported = SimpleNamespace(__cuda_array_interface__=self._interface(), owner=self)
            return StridedMemoryView.from_cuda_array_interface(exported, stream_ptr=-1).__dlpack__(**options)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"


def copying(source: DeviceArray, target: DeviceArray) -> Launch:
    """Between arrays of one shape, with at most three axes."""
    if source.ndim < 3:
        return copying(source[..., None], target[..., None])
    rows, columns, channels = target.shape
    arguments = source.untyped("source") | target.untyped("target") | {"columns": columns, "channels": channels}
    return Launch("copying.copy", (rows * blocks(columns * channels, 1024),), arguments, {"BLOCK": 1024})


def clearing(target: DeviceArray) -> Launch:
    """Of a dense array."""
    return Launch(
        "copying.clear", (blocks(target.size, 1024),), {"target": target, "count": target.size}, {"BLOCK": 1024}
    )
