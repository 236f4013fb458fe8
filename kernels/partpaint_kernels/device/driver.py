"""A CUDA context with its stream. Every call to the driver is in this file."""

import ctypes
import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np
from cuda.bindings import driver as cuda

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.compiler import Binary, binaries
from partpaint_kernels.device.launch import Gpu, Launch, Variant
from partpaint_kernels.errors import GpuError

LEAST_ARCH = 75
POOL_KEEPS = 256 << 20  # bytes of temporaries that stay reserved between calls
ADVICE = {
    "CUDA_ERROR_NO_DEVICE": "there is no NVIDIA GPU",
    "CUDA_ERROR_OUT_OF_MEMORY": "the GPU is out of memory: paint fewer pictures at a time, or use the cpu backend",
    **dict.fromkeys(
        ("CUDA_ERROR_INVALID_IMAGE", "CUDA_ERROR_NO_BINARY_FOR_GPU", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
        "the driver is older than Triton's compiler: update it to 580 or later, or pip install 'triton<3.9'",
    ),
}


def call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise GpuError(f"{ADVICE.get(status.name, 'CUDA failed')} ({function.__name__}: {status.name})")
    return results[0] if results else None


class Resource:
    """Something of the driver's, released when the last reference to it goes."""

    def __init__(self, device: "Device", handle: Any, release: Any, *arguments: Any) -> None:
        self.device, self.handle, self.address = device, handle, int(handle)
        weakref.finalize(self, _release, device.context, release, handle, *arguments).atexit = False


def _release(context: Any, release: Any, *arguments: Any) -> None:
    with suppress(GpuError):  # the context's owner may have destroyed it, and all that it held
        call(cuda.cuCtxPushCurrent, context)
        release(*arguments)
        cuda.cuCtxPopCurrent()


class Device:
    _by_context: ClassVar[dict[int, "Device"]] = {}
    _registry_lock = threading.Lock()

    @classmethod
    def current(cls) -> "Device":
        """The context that this thread already uses (torch's, CuPy's, PyCUDA's), or else the first GPU's."""
        try:
            call(cuda.cuInit, 0)
        except GpuError:
            raise
        except (RuntimeError, OSError) as error:
            raise GpuError("there is no NVIDIA driver (libcuda was not found)") from error
        context = call(cuda.cuCtxGetCurrent)
        if not int(context):
            context = call(cuda.cuDevicePrimaryCtxRetain, call(cuda.cuDeviceGet, 0))
        identity = int(call(cuda.cuCtxGetId, context))  # a handle's value can be reused, an id cannot
        with cls._registry_lock:
            if identity not in cls._by_context:
                cls._by_context[identity] = cls(context)
            return cls._by_context[identity]

    def __init__(self, context: Any) -> None:
        self.context, self._lock = context, threading.RLock()
        self._functions: dict[Variant, tuple[Any, Binary]] = {}
        with self.active():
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
            if self.gpu.arch < LEAST_ARCH:
                raise GpuError(f"the {self.name} is sm_{self.gpu.arch}, and the kernels need sm_{LEAST_ARCH} or later")
            # A blocking stream, so that it follows the default stream, where arrays that name none were made.
            self.stream = int(call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_DEFAULT))
            self._capturing = int(call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING))
            self._pool = self._make_pool() if attribute("MEMORY_POOLS_SUPPORTED") else None  # a vGPU may lack them

    def _make_pool(self) -> Any:
        properties = cuda.CUmemPoolProps()
        properties.allocType = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.ordinal
        pool = call(cuda.cuMemPoolCreate, properties)
        threshold = cuda.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        call(cuda.cuMemPoolSetAttribute, pool, threshold, cuda.cuuint64_t(POOL_KEEPS))
        return pool

    @contextmanager
    def active(self) -> Iterator[None]:
        """Gives this thread the context, and the stream to itself."""
        with self._lock:
            call(cuda.cuCtxPushCurrent, self.context)
            try:
                yield
            finally:
                call(cuda.cuCtxPopCurrent)

    def _call(self, function: Any, *arguments: Any) -> Any:
        with self.active():
            return call(function, *arguments)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        pointer = self._call(cuda.cuMemAlloc, _bytes(shape, dtype))
        return DeviceArray.dense(Resource(self, pointer, cuda.cuMemFree), shape, dtype)

    def temporary(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        """Much cheaper than `empty`, but for use on this device's stream only."""
        if self._pool is None:
            return self.empty(shape, dtype)
        pointer = self._call(cuda.cuMemAllocFromPoolAsync, _bytes(shape, dtype), self._pool, self.stream)
        return DeviceArray.dense(Resource(self, pointer, cuda.cuMemFreeAsync, self.stream), shape, dtype)

    def staged(self, values: np.ndarray) -> DeviceArray:
        array = self.temporary(values.shape, values.dtype)
        array[...] = values
        return array

    def upload(self, address: int, values: np.ndarray) -> None:
        # From pageable memory, the driver has taken its own copy by the time that this returns.
        self._call(cuda.cuMemcpyHtoDAsync, address, values.ctypes.data, values.nbytes, self.stream)

    def download(self, values: np.ndarray, address: int) -> None:
        self._call(cuda.cuMemcpyDtoHAsync, values.ctypes.data, address, values.nbytes, self.stream)
        self.synchronize()

    def synchronize(self) -> None:
        self._call(cuda.cuStreamSynchronize, self.stream)

    def trim(self) -> None:
        self.synchronize()
        if self._pool is not None:
            self._call(cuda.cuMemPoolTrimTo, self._pool, 0)

    def load(self, launches: Iterable[Launch]) -> None:
        """Compiles and loads their kernels, so that launching them does neither."""
        if not (missing := {launch.variant for launch in launches if launch.variant not in self._functions}):
            return
        shared_limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        for variant, binary in binaries(missing, self.gpu.arch).items():
            module = self._call(cuda.cuModuleLoadData, binary.cubin)
            function = self._call(cuda.cuModuleGetFunction, module, binary.name.encode())
            self._call(cuda.cuFuncSetAttribute, function, shared_limit, binary.shared_bytes)
            self._functions[variant] = function, binary

    def launch(self, launch: Launch) -> None:
        self.load([launch])
        self.enqueue([launch], self.stream)

    def enqueue(self, launches: list[Launch], stream: int) -> None:
        """Only launches, so it may be captured. The kernels must have been loaded."""
        with self.active():
            for index, launch in enumerate(launches):
                function, binary = self._functions[launch.variant]
                config = cuda.CUlaunchConfig()
                config.gridDimX, config.gridDimY, config.gridDimZ = (*launch.grid, 1, 1)[:3]
                config.blockDimX, config.blockDimY, config.blockDimZ = 32 * launch.warps, 1, 1
                config.sharedMemBytes, config.hStream = binary.shared_bytes, stream
                # Graphs take these edges from CUDA 12.3, and only between two kernels.
                if index and launch.constants.get("OVERLAP") and self.driver_version >= 12030:
                    overlap = cuda.CUlaunchAttribute()
                    overlap.id = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
                    overlap.value.programmaticStreamSerializationAllowed = 1
                    config.attrs, config.numAttrs = [overlap], 1
                call(cuda.cuLaunchKernelEx, config, function, parameters(launch, binary), 0)

    def capture(self, work: Callable[[int], None]) -> Callable[[], None]:
        """Records what `work` puts on the stream that it is given, as a graph. Returns what replays it."""
        with self.active():
            call(cuda.cuStreamBeginCapture, self._capturing, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
            try:
                work(self._capturing)
            finally:
                graph = Resource(self, call(cuda.cuStreamEndCapture, self._capturing), cuda.cuGraphDestroy)
            runnable = Resource(self, call(cuda.cuGraphInstantiate, graph.handle, 0), cuda.cuGraphExecDestroy)
        return lambda: self._call(cuda.cuGraphLaunch, runnable.handle, self.stream)

    def milliseconds(self, work: Callable[[], object]) -> float:
        """How long the GPU takes over what `work` queues, by its own clock."""
        start, stop = (Resource(self, self._call(cuda.cuEventCreate, 0), cuda.cuEventDestroy) for _ in range(2))
        with self.active():
            call(cuda.cuEventRecord, start.handle, self.stream)
            work()
            call(cuda.cuEventRecord, stop.handle, self.stream)
            self.synchronize()
            return float(call(cuda.cuEventElapsedTime, start.handle, stop.handle))


def parameters(launch: Launch, binary: Binary) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The values of a kernel's parameters, and their C types."""
    pairs: list[tuple[Any, Any]] = []
    for name in binary.parameters:
        value = launch.arguments[name]
        if isinstance(value, DeviceArray):
            pairs.append((value.address, ctypes.c_void_p))
        elif isinstance(value, float):
            pairs.append((value, ctypes.c_float))
        else:
            pairs += [(number, ctypes.c_int32) for number in (value if isinstance(value, tuple) else (value,))]
    pairs += [(0, ctypes.c_void_p)] * 2  # Triton's two scratch buffers, which our kernels never need
    values, types = zip(*pairs, strict=True)
    return values, types


def _bytes(shape: tuple[int, ...], dtype: Any) -> int:
    return max(1, math.prod(shape) * np.dtype(dtype).itemsize)
