"""A GPU, with the one stream on which all our work runs."""

import ctypes
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from cuda.bindings import driver as cuda

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.context import Context, Resource, call
from partpaint_kernels.device.gpus import SHARED_KB, Gpu
from partpaint_kernels.device.launch import Binary, Launch, Variant
from partpaint_kernels.device.memory import Allocation, Pool, Pooled
from partpaint_kernels.errors import GpuError

LEGACY_STREAM = 1  # the default stream, in the array protocols and for the driver


class Device:
    _by_context: ClassVar[dict[int, "Device"]] = {}
    _registry_lock = threading.Lock()

    @classmethod
    def current(cls, ordinal: int | None = None) -> "Device":
        """The context that this thread already uses (torch's, CuPy's, PyCUDA's), or else the first GPU's.

        Given an ordinal, it is that context only if it is on that GPU, and otherwise that GPU's primary one.
        """
        try:
            call(cuda.cuInit, 0)
        except GpuError:
            raise
        except (RuntimeError, OSError) as error:
            raise GpuError("there is no NVIDIA driver (libcuda was not found)") from error
        context = call(cuda.cuCtxGetCurrent)
        if not int(context) or ordinal not in (None, int(call(cuda.cuCtxGetDevice))):
            if (ordinal or 0) >= (count := call(cuda.cuDeviceGetCount)):
                raise GpuError(f"there is no GPU {ordinal}: this machine has {count}, counted from 0")
            context = call(cuda.cuDevicePrimaryCtxRetain, call(cuda.cuDeviceGet, ordinal or 0))
        identity = int(call(cuda.cuCtxGetId, context))  # a handle's value can be reused, an id cannot
        with cls._registry_lock:
            if identity not in cls._by_context:
                cls._by_context[identity] = cls(context)
            return cls._by_context[identity]

    def __init__(self, context: Any) -> None:
        self.context = Context(context)
        self.prebuilt: dict[str, Binary] = {}  # by the variant's name. Other kernels are compiled
        self.caller: tuple[int, object] | None = None  # the stream that results go to, and what keeps it alive
        self._functions: dict[Variant, tuple[Any, Binary]] = {}
        self._events: list[Any] = []  # spare ones
        self._is_busy = False
        with self.context:
            handle, attributes = call(cuda.cuCtxGetDevice), cuda.CUdevice_attribute

            def attribute(name: str) -> int:
                return int(call(cuda.cuDeviceGetAttribute, getattr(attributes, f"CU_DEVICE_ATTRIBUTE_{name}"), handle))

            self.ordinal, self.driver_version = int(handle), int(call(cuda.cuDriverGetVersion))
            self.name: str = call(cuda.cuDeviceGetName, 128, handle).partition(b"\0")[0].decode()
            self.gpu = Gpu(
                10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
                attribute("MULTIPROCESSOR_COUNT"),
                attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            )
            if self.gpu.arch < (least := min(SHARED_KB)):
                raise GpuError(f"the {self.name} is sm_{self.gpu.arch}, and the kernels need sm_{least} or later")
            # A blocking stream, so that it follows the default stream, where arrays that name none were made.
            self.stream = int(call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_DEFAULT))
            self._capturing = int(call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING))
            self._pool = Pool(self.ordinal) if attribute("MEMORY_POOLS_SUPPORTED") else None  # a vGPU may lack them

    def active(self) -> Context:
        """Gives this thread the context, and the stream to itself."""
        return self.context

    def _queue(self, function: Any, *arguments: Any) -> None:
        self.context.call(function, *arguments, self.stream)
        self._is_busy = True

    # Memory

    def empty(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        return DeviceArray.dense(Allocation(self, _bytes(shape, dtype)), shape, dtype)

    def temporary(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        """Much cheaper than `empty`, since it comes from a pool, but ready only on this device's stream."""
        if self._pool is None:
            return self.empty(shape, dtype)
        self._is_busy = True
        return DeviceArray.dense(Pooled(self, self._pool, _bytes(shape, dtype)), shape, dtype)

    def staged(self, values: np.ndarray) -> DeviceArray:
        array = self.temporary(values.shape, values.dtype)
        array[...] = values
        return array

    def upload(self, target: int, source: int, size: int) -> None:
        """From pageable memory, the driver has taken its own copy by the time that this returns."""
        self._queue(cuda.cuMemcpyHtoDAsync, target, source, size)

    def download(self, target: int, source: int, size: int) -> None:
        self._queue(cuda.cuMemcpyDtoHAsync, target, source, size)

    def copy(self, target: int, source: int, size: int) -> None:
        self._queue(cuda.cuMemcpyDtoDAsync, target, source, size)

    def trim(self) -> None:
        self.context.call(cuda.cuStreamSynchronize, self.stream)
        if self._pool is not None:
            self.context.call(cuda.cuMemPoolTrimTo, self._pool.handle, 0)

    # Ordering

    def synchronize(self) -> None:
        with self.context:
            if self._is_busy:
                call(cuda.cuStreamSynchronize, self.stream)
                self._is_busy = False

    def order(self, first: int, then: int) -> None:
        """Makes one stream wait for what another has been given so far. The host does not wait."""
        with self.context:
            event = self._events.pop() if self._events else _new_event()
            call(cuda.cuEventRecord, event, first)
            call(cuda.cuStreamWaitEvent, then, event, 0)
            self._events.append(event)
            self._is_busy = True

    @contextmanager
    def within(self, stream: int, owner: object) -> Iterator[None]:
        """Orders the block's work as if it were on the caller's stream. Results are then handed over unfinished."""
        with self.context:
            if call(cuda.cuStreamIsCapturing, stream):
                raise GpuError("a call cannot be captured in a CUDA graph, since it plans on the host: make it outside")
            self.order(stream, self.stream)
            self.caller = stream, owner
            try:
                yield
            finally:
                self.caller = None
                self.order(self.stream, stream)

    def milliseconds(self, work: Callable[[], object]) -> float:
        """How long the GPU takes over what `work` queues, by its own clock."""
        with self.context:
            start, stop = (Resource(self.context, call(cuda.cuEventCreate, 0), cuda.cuEventDestroy) for _ in range(2))
            self._queue(cuda.cuEventRecord, start.handle)
            work()
            self._queue(cuda.cuEventRecord, stop.handle)
            self.synchronize()
            return float(call(cuda.cuEventElapsedTime, start.handle, stop.handle))

    # Kernels

    def load(self, launches: Iterable[Launch]) -> None:
        """Loads their kernels, and compiles any that are not prebuilt, so that launching them does neither."""
        variants = {launch.variant for launch in launches}
        found = {variant: self.prebuilt.get(variant.name) for variant in variants - self._functions.keys()}
        if missing := [variant for variant, binary in found.items() if binary is None]:
            from partpaint_kernels.compiler.binaries import binaries

            found |= binaries(missing, self.gpu.arch)
        shared_limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        for variant, binary in found.items():
            assert binary is not None
            module = self.context.call(cuda.cuModuleLoadData, binary.cubin)
            function = self.context.call(cuda.cuModuleGetFunction, module, binary.name.encode())
            self.context.call(cuda.cuFuncSetAttribute, function, shared_limit, binary.shared_bytes)
            self._functions[variant] = function, binary

    def launch(self, launch: Launch) -> None:
        if launch.variant not in self._functions:
            self.load([launch])
        self.enqueue([launch], self.stream)

    def enqueue(self, launches: list[Launch], stream: int) -> None:
        """Only launches, so it may be captured. The kernels must have been loaded."""
        # Programmatic dependent launch. Graphs take such edges from CUDA 12.3, and only between two kernels.
        overlaps = self.driver_version >= 12030 and os.environ.get("PARTPAINT_OVERLAP") != "0"
        with self.context:
            self._is_busy = True
            for index, launch in enumerate(launches):
                function, binary = self._functions[launch.variant]
                config = cuda.CUlaunchConfig()
                config.gridDimX, config.gridDimY, config.gridDimZ = (*launch.grid, 1, 1)[:3]
                config.blockDimX, config.blockDimY, config.blockDimZ = 32 * launch.warps, 1, 1
                config.sharedMemBytes, config.hStream = binary.shared_bytes, stream
                if overlaps and binary.overlaps and index:
                    overlap = cuda.CUlaunchAttribute()
                    overlap.id = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
                    overlap.value.programmaticStreamSerializationAllowed = 1
                    config.attrs, config.numAttrs = [overlap], 1
                call(cuda.cuLaunchKernelEx, config, function, parameters(launch, binary), 0)

    def capture(self, work: Callable[[int], None]) -> Callable[[], None]:
        """Records what `work` puts on the stream that it is given, as a graph. Returns what replays it."""
        with self.context:
            call(cuda.cuStreamBeginCapture, self._capturing, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
            self.context.is_capturing = True
            try:
                work(self._capturing)
            finally:
                self.context.is_capturing = False
                graph = Resource(self.context, call(cuda.cuStreamEndCapture, self._capturing), cuda.cuGraphDestroy)
            runnable = Resource(self.context, call(cuda.cuGraphInstantiate, graph.handle, 0), cuda.cuGraphExecDestroy)

        def replay(_owner: object = work) -> None:  # a graph holds only addresses
            self._queue(cuda.cuGraphLaunch, runnable.handle)

        return replay


class Event(Resource):
    """A point on a device's stream that the host can ask about."""

    def __init__(self, device: Device) -> None:
        self.device = device
        super().__init__(device.context, _new_event(), cuda.cuEventDestroy)

    def record(self) -> None:
        call(cuda.cuEventRecord, self.handle, self.device.stream)

    def has_passed(self) -> bool:
        return bool(cuda.cuEventQuery(self.handle)[0] == cuda.CUresult.CUDA_SUCCESS)

    def wait(self) -> None:
        call(cuda.cuEventSynchronize, self.handle)


def _new_event() -> Any:
    return call(cuda.cuEventCreate, cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING)


def parameters(launch: Launch, binary: Binary) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The values of a kernel's parameters, and their C types."""
    pairs: list[tuple[Any, Any]] = []
    for name in binary.parameters:
        value = launch.arguments[name]
        if isinstance(value, DeviceArray):
            pairs.append((value.address, ctypes.c_void_p))
        else:
            for number in value if isinstance(value, tuple) else (value,):
                is_float = isinstance(number, float)
                pairs.append((number, ctypes.c_float) if is_float else (ctypes.c_int32(number).value, ctypes.c_int32))
    pairs += [(0, ctypes.c_void_p)] * 2  # Triton's two scratch buffers, which our kernels never need
    values, types = zip(*pairs, strict=True)
    return values, types


def _bytes(shape: tuple[int, ...], dtype: Any) -> int:
    return max(1, math.prod(shape) * np.dtype(dtype).itemsize)
