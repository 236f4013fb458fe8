"""A Device whose memory is the host's and whose kernels run under Triton's interpreter."""

import contextlib
import ctypes
import dataclasses
import functools
import threading
from unittest import mock

import numpy as np
import torch
from triton.runtime import interpreter

from partpaint_kernels.device.array import DeviceArray, Foreign
from partpaint_kernels.device.compiler import program
from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.launch import Gpu

# Its overflow checks triple the time of integer arithmetic, and report nothing outside debug mode.
interpreter.interpreter_builder.options = dataclasses.replace(
    interpreter.interpreter_builder.options, sanitize_overflow=False
)

GUARD = 256  # bytes on each side of an allocation, which no kernel may touch


class InterpretedDevice(Device):
    def __init__(self, gpu=None):
        self.gpu, self.name, self.ordinal, self.driver_version, self.stream = (
            gpu or Gpu(87, 16, 163 << 10),
            "cpu",
            0,
            0,
            1,
        )
        self._lock, self.launched = threading.RLock(), []

    @contextlib.contextmanager
    def active(self):
        with self._lock:
            yield

    def empty(self, shape, dtype):
        # All ones is NaN in every float type, so reading what was never written spoils the result.
        raw = torch.full((int(np.prod(shape)) * np.dtype(dtype).itemsize + 2 * GUARD,), 255, dtype=torch.uint8)
        return DeviceArray.dense(Foreign(raw.data_ptr() + GUARD, self, raw), shape, dtype)

    temporary = empty

    def upload(self, address, values):
        ctypes.memmove(address, values.ctypes.data, values.nbytes)

    def download(self, values, address):
        ctypes.memmove(values.ctypes.data, address, values.nbytes)

    def synchronize(self):
        """Kernels have finished when their launch returns."""

    trim = synchronize

    def load(self, launches):
        """The interpreter compiles nothing."""

    def enqueue(self, launches, stream):
        for launch in launches:
            self.launched.append(launch)
            self.interpret(launch)

    def interpret(self, launch):
        arguments = {name: _pointer(v) if isinstance(v, DeviceArray) else v for name, v in launch.arguments.items()}
        # The interpreter patches its language anew for every call of a helper, which takes most of its time.
        patch_once = functools.cache(interpreter._patch_lang)
        with np.errstate(all="ignore"), mock.patch.object(interpreter, "_patch_lang", patch_once):
            program(launch.kernel)[launch.grid](**arguments, **launch.constants)
        for array in launch.arrays:
            raw = getattr(array.memory, "arena", array)
            raw = (raw if raw is array else raw.base).memory.owner
            if isinstance(raw, torch.Tensor):
                assert (raw[:GUARD] == 255).all() and (raw[-GUARD:] == 255).all(), (
                    f"{launch.kernel} wrote out of bounds"
                )

    def capture(self, work):
        return lambda: work(self.stream)


def _pointer(array):
    first = (ctypes.c_char * array.dtype.itemsize).from_address(array.address)
    return torch.from_numpy(np.frombuffer(first, array.dtype))
