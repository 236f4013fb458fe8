"""The driver calls that are emulated, under their own names. Each returns None, or a status that is no fault."""

import ctypes
import itertools
import threading
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

import numpy as np

from support.emulator import Fault, Settings
from support.emulator.driver.gpus import GPUS
from support.emulator.driver.memory import POISON, heap, pinned
from support.emulator.driver.streams import GLOBAL, RELAXED, Capture, Context, Event, Stream, Work, complete
from support.emulator.ptx import executor
from support.emulator.ptx.parser import Kernel, kernel_in

Int = Annotated[int, ctypes.c_int]
Word = Annotated[int, ctypes.c_uint64]  # a pointer, a handle or a size
Kind = TypeVar("Kind")

STATUSES = {
    "SUCCESS": 0, "INVALID_VALUE": 1, "OUT_OF_MEMORY": 2, "INVALID_DEVICE": 101, "INVALID_IMAGE": 200,
    "INVALID_CONTEXT": 201, "NO_BINARY_FOR_GPU": 209, "INVALID_HANDLE": 400, "ILLEGAL_STATE": 401, "NOT_FOUND": 500,
    "NOT_READY": 600, "ILLEGAL_ADDRESS": 700, "ILLEGAL_INSTRUCTION": 715, "MISALIGNED_ADDRESS": 716,
    "NOT_SUPPORTED": 801, "STREAM_CAPTURE_UNSUPPORTED": 900, "STREAM_CAPTURE_INVALIDATED": 901,
    "STREAM_CAPTURE_ISOLATION": 905, "STREAM_CAPTURE_IMPLICIT": 906, "STREAM_CAPTURE_WRONG_THREAD": 908, "UNKNOWN": 999,
}  # fmt: skip
DEFAULT_SHARED_BYTES = 48 << 10  # a kernel must ask for more
MS_PER_INSTRUCTION = 1e-8  # events need some clock. This one means nothing

_settings = Settings.from_environment()
if _settings is None:
    raise ImportError("start the emulator with `python -m support.emulator`")
SETTINGS = _settings


@dataclass
class Function:
    context: Context
    kernel: Kernel
    shared_limit: int = DEFAULT_SHARED_BYTES


@dataclass
class Graph:
    works: list[Work]


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3), ("block", ctypes.c_uint * 3), ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_uint64), ("attributes", ctypes.c_uint64), ("attribute_count", ctypes.c_uint),
    )  # fmt: skip


_objects: dict[int, object] = {}
_handles, _thread = itertools.count(0x1000, 16), threading.local()


def _handle(value: object) -> int:
    _objects[handle := next(_handles)] = value
    return handle


def _get(handle: int, kind: type[Kind]) -> Kind:
    if not isinstance(value := _objects.get(handle), kind):
        raise Fault(f"{handle:#x} is not a live {kind.__name__.lower()}", "INVALID_HANDLE")
    return value


def _destroy(handle: int, kind: type) -> None:
    _get(handle, kind)
    del _objects[handle]


def _put(address: int, value: float, kind: Any = ctypes.c_uint64) -> None:
    kind.from_address(address).value = value


_primaries = [_handle(Context(ordinal, arch)) for ordinal, arch in enumerate(SETTINGS.archs)]


def _stack() -> list[int]:
    stack: list[int] = _thread.__dict__.setdefault("contexts", _primaries[:1] if SETTINGS.null else [])
    return stack


def _context() -> Context:
    if not _stack():
        raise Fault("this thread has no current context", "INVALID_CONTEXT")
    return _get(_stack()[-1], Context)


def _stream(handle: int) -> Stream:
    return _context().legacy if handle in (0, 1) else _get(handle, Stream)


def _own_stream(handle: int) -> Stream:
    if (stream := _stream(handle)).context is not _context():
        raise Fault("the stream belongs to another context", "INVALID_HANDLE")
    return stream


def _unsafe_in_capture(what: str) -> None:
    for capture in _context().captures:
        if capture.mode == GLOBAL or (capture.mode != RELAXED and capture.thread == threading.get_ident()):
            capture.refuse(what)


def _host(address: int, size: int) -> np.ndarray:
    return np.ctypeslib.as_array((ctypes.c_ubyte * size).from_address(address))


# Devices and contexts


def cuGetProcAddress() -> str:
    """Only the CUDA runtime calls this through its own lookup. Refused, PyTorch then finds no GPU."""
    return "NOT_SUPPORTED"


def cuInit(flags: Int) -> None:
    pass


def cuDriverGetVersion(version: Word) -> None:
    _put(version, 13000, ctypes.c_int)


def cuDeviceGetCount(count: Word) -> None:
    _put(count, len(_primaries), ctypes.c_int)


def cuDeviceGet(device: Word, ordinal: Int) -> str | None:
    if ordinal not in range(len(_primaries)):
        return "INVALID_DEVICE"
    _put(device, ordinal, ctypes.c_int)
    return None


def cuDeviceGetName(name: Word, length: Int, device: Int) -> None:
    (ctypes.c_char * length).from_address(name).value = f"Emulated {GPUS[SETTINGS.archs[device]].name}".encode()


def cuDeviceGetAttribute(value: Word, attribute: Int, device: Int) -> None:
    arch = SETTINGS.archs[device]
    # SMs, the compute capability, the most shared memory for a block, and support for memory pools.
    known = {16: GPUS[arch].sms, 75: arch // 10, 76: arch % 10, 97: GPUS[arch].block_shared_bytes, 115: 1}
    if attribute not in known:
        raise Fault(f"device attribute {attribute} is not emulated", "NOT_SUPPORTED")
    _put(value, known[attribute], ctypes.c_int)


def cuDevicePrimaryCtxRetain(context: Word, device: Int) -> None:
    _put(context, _primaries[device])


def cuCtxGetCurrent(context: Word) -> None:
    _put(context, _stack()[-1] if _stack() else 0)


def cuCtxGetId(context: Word, identity: Word) -> None:
    _put(identity, 1 + _get(context, Context).ordinal)


def cuCtxGetDevice(device: Word) -> None:
    _put(device, _context().ordinal, ctypes.c_int)


def cuCtxPushCurrent(context: Word) -> None:
    _get(context, Context)
    _stack().append(context)


def cuCtxPopCurrent(context: Word) -> None:
    _context()
    popped = _stack().pop()
    if context:
        _put(context, popped)


def cuCtxSetCurrent(context: Word) -> None:
    _stack()[-1:] = [context] if context else []


def cuCtxSynchronize() -> None:
    for capture in _context().captures:
        capture.refuse("waiting for the whole context")
    _context().drain()


# Memory


def cuMemAlloc(address: Word, size: Word) -> None:
    _unsafe_in_capture("an allocation")
    _put(address, heap.allocate(size, _context().ordinal))


def cuMemFree(address: Word) -> None:
    _unsafe_in_capture("freeing memory")
    _context().drain()
    heap.free(address)


def cuMemHostAlloc(address: Word, size: Word, flags: Int) -> None:
    _unsafe_in_capture("an allocation")
    _put(address, pinned.allocate(size, 0 if SETTINGS.null else POISON))


def cuMemFreeHost(address: Word) -> None:
    _unsafe_in_capture("freeing memory")
    _context().drain()
    pinned.free(address)


def cuMemPoolCreate(pool: Word, properties: Word) -> None:
    allocation_type, _, location_type, ordinal = (ctypes.c_int * 4).from_address(properties)
    if (allocation_type, location_type) != (1, 1):
        raise Fault("a pool must be pinned to a device")
    _put(pool, _handle(ordinal))


def cuMemPoolSetAttribute(pool: Word, attribute: Int, value: Word) -> None:
    _get(pool, int)


def cuMemPoolTrimTo(pool: Word, size: Word) -> None:
    _get(pool, int)


def cuMemAllocFromPoolAsync(address: Word, size: Word, pool: Word, stream: Word) -> None:
    if _stream(stream).capture:
        raise Fault("memory nodes in graphs are not emulated", "NOT_SUPPORTED")
    _put(address, heap.allocate(1 if SETTINGS.null else size, _get(pool, int)))


def cuMemFreeAsync(address: Word, stream: Word) -> None:
    if SETTINGS.null:
        return heap.free(address)
    _stream(stream).enqueue(partial(heap.free, address))


def cuPointerGetAttribute(value: Word, attribute: Int, address: Word) -> str | None:
    if (ordinal := heap.ordinal_of(address)) is None:
        return "INVALID_VALUE"
    # Its context, its memory type, whether it is managed, and its GPU.
    known = {1: _primaries[ordinal], 2: 2, 8: 0, 9: ordinal}
    if attribute not in known:
        raise Fault(f"pointer attribute {attribute} is not emulated", "NOT_SUPPORTED")
    _put(value, known[attribute], ctypes.c_uint64 if attribute == 1 else ctypes.c_int)
    return None


def cuPointerGetAttributes(count: Int, attributes: Word, values: Word, address: Word) -> str | None:
    pairs = zip(
        (ctypes.c_uint64 * count).from_address(values), (ctypes.c_int * count).from_address(attributes), strict=True
    )
    return next(filter(None, [cuPointerGetAttribute(value, attribute, address) for value, attribute in pairs]), None)


def cuMemcpyHtoDAsync(target: Word, source: Word, size: Word, stream: Word) -> None:
    heap.view(target, size)
    if (values := pinned.view(source, size)) is None:
        if capture := _stream(stream).capture:
            capture.refuse("a copy from pageable memory")
        values = _host(source, size).copy()  # the driver stages it before it returns
    _stream(stream).enqueue(lambda: np.copyto(heap.view(target, size), values))


def cuMemcpyDtoHAsync(target: Word, source: Word, size: Word, stream: Word) -> None:
    heap.view(source, size)
    if (values := pinned.view(target, size)) is None:
        _stream(stream).synchronize()  # a copy to pageable memory waits
        _host(target, size)[:] = heap.view(source, size)
    else:
        _stream(stream).enqueue(lambda: np.copyto(values, heap.view(source, size)))


def cuMemcpyDtoDAsync(target: Word, source: Word, size: Word, stream: Word) -> None:
    heap.view(target, size), heap.view(source, size)
    if abs(target - source) < size:
        raise Fault("the two ends of a copy overlap")
    _stream(stream).enqueue(lambda: np.copyto(heap.view(target, size), heap.view(source, size)))


# Streams and events


def cuStreamCreate(stream: Word, flags: Int) -> None:
    _context().streams.append(made := Stream(_context(), is_blocking=not flags & 1))
    _put(stream, _handle(made))


def cuStreamDestroy(stream: Word) -> None:
    _destroy(stream, Stream)


def cuStreamSynchronize(stream: Word) -> None:
    _stream(stream).synchronize()


def cuStreamWaitEvent(stream: Word, event: Word, flags: Int) -> None:
    if capture := _stream(stream).capture:
        capture.refuse("waiting for work outside the graph", "STREAM_CAPTURE_ISOLATION")
    _stream(stream).enqueue(lambda: None, _get(event, Event).task)


def cuEventCreate(event: Word, flags: Int) -> None:
    _put(event, _handle(Event(_context(), has_timing=not flags & 2)))


def cuEventDestroy(event: Word) -> None:
    _destroy(event, Event)


def cuEventRecord(event: Word, stream: Word) -> None:
    recorded, on = _get(event, Event), _stream(stream)
    if on.capture:
        raise Fault("events in graphs are not emulated", "NOT_SUPPORTED")
    if recorded.context is not on.context:
        raise Fault("the event and the stream belong to different contexts", "INVALID_HANDLE")
    recorded.clock = None
    recorded.task = on.enqueue(lambda: setattr(recorded, "clock", MS_PER_INSTRUCTION * executor.instructions.total()))


def cuEventQuery(event: Word) -> str | None:
    _unsafe_in_capture("a query of an event")
    return "NOT_READY" if (task := _get(event, Event).task) and task.work else None


def cuEventSynchronize(event: Word) -> None:
    _unsafe_in_capture("waiting for an event")
    complete([_get(event, Event).task])


def cuEventElapsedTime(milliseconds: Word, start: Word, stop: Word) -> None:
    first, last = _get(start, Event), _get(stop, Event)
    if first.clock is None or last.clock is None or not (first.has_timing and last.has_timing):
        raise Fault("an event has not happened, or has no timing", "INVALID_HANDLE")
    _put(milliseconds, last.clock - first.clock, ctypes.c_float)


# Kernels


def cuModuleLoadData(module: Word, image: Word) -> str | None:
    if (kernel := kernel_in(image)) is None:
        return "INVALID_IMAGE"
    if kernel.arch != _context().arch:
        return "NO_BINARY_FOR_GPU"
    _put(module, _handle(Function(_context(), kernel)))
    return None


def cuModuleGetFunction(function: Word, module: Word, name: Word) -> None:
    if (wanted := ctypes.string_at(name).decode()) != _get(module, Function).kernel.name:
        raise Fault(f"the module has no kernel {wanted}", "NOT_FOUND")
    _put(function, module)


def cuFuncSetAttribute(function: Word, attribute: Int, value: Int) -> None:
    if attribute != 8:  # the most dynamic shared memory
        raise Fault(f"function attribute {attribute} is not emulated", "NOT_SUPPORTED")
    if value > GPUS[_get(function, Function).context.arch].block_shared_bytes:
        raise Fault(f"a block cannot have {value} bytes of shared memory on this GPU")
    _get(function, Function).shared_limit = value


def cuLaunchKernelEx(config: Word, function: Word, parameters: Word, extra: Word) -> None:
    launch, loaded = LaunchConfig.from_address(config), _get(function, Function)
    kernel, grid, stream = loaded.kernel, tuple(launch.grid), _own_stream(launch.stream)
    if extra:
        raise Fault("packed parameters are not emulated", "NOT_SUPPORTED")
    if loaded.context is not stream.context:
        raise Fault(f"{kernel.name} was loaded in another context", "INVALID_HANDLE")
    if not all(grid) or grid[0] >= 2**31 or max(grid[1:]) > 65535 or tuple(launch.block) != (kernel.threads, 1, 1):
        raise Fault(f"{kernel.name} cannot run on a grid of {grid} blocks of {tuple(launch.block)} threads")
    if launch.shared_bytes > loaded.shared_limit:
        raise Fault(f"{kernel.name} has not asked for {launch.shared_bytes} bytes of shared memory")
    if launch.attribute_count:
        # The one attribute known is programmatic dependent launch, which is safe only in a kernel that waits.
        if (launch.attribute_count, ctypes.c_int.from_address(launch.attributes).value) != (1, 6):
            raise Fault("these launch attributes are not emulated", "NOT_SUPPORTED")
        if not any(each.opcode == "griddepcontrol.wait" for each in kernel.instructions):
            raise Fault(f"{kernel.name} may start early, but never waits for the kernel before it")

    arguments, places = {}, (ctypes.c_uint64 * len(kernel.parameters)).from_address(parameters)
    for parameter, place in zip(kernel.parameters, places, strict=True):
        arguments[parameter.name] = ctypes.string_at(place, parameter.size)
        address = int.from_bytes(arguments[parameter.name], "little")
        if parameter.is_pointer and address and heap.ordinal_of(address) != stream.context.ordinal:
            raise Fault(f"{parameter.name} is {address:#x}, which is not allocated on this GPU")
    stream.enqueue(partial(executor.run, kernel, grid, launch.shared_bytes, arguments, stream.context.ordinal))


# Graphs


def cuStreamBeginCapture(stream: Word, mode: Int) -> None:
    if (on := _stream(stream)) is on.context.legacy:
        raise Fault("the default stream cannot be captured", "STREAM_CAPTURE_UNSUPPORTED")
    if on.capture:
        raise Fault("the stream is already being captured", "ILLEGAL_STATE")
    on.capture = Capture(mode, threading.get_ident())


def cuStreamIsCapturing(stream: Word, status: Word) -> None:
    capture = _stream(stream).capture
    _put(status, 0 if capture is None else 1 if capture.is_valid else 2, ctypes.c_int)


def cuStreamEndCapture(stream: Word, graph: Word) -> None:
    if (capture := _stream(stream).capture) is None:
        raise Fault("the stream is not being captured", "ILLEGAL_STATE")
    if capture.mode != RELAXED and capture.thread != threading.get_ident():
        raise Fault("another thread began this capture", "STREAM_CAPTURE_WRONG_THREAD")
    _stream(stream).capture = None
    if not capture.is_valid:
        raise Fault("the capture has failed", "STREAM_CAPTURE_INVALIDATED")
    _put(graph, _handle(Graph(capture.works)))


def cuGraphInstantiateWithFlags(runnable: Word, graph: Word, flags: Word) -> None:
    _put(runnable, _handle(Graph(_get(graph, Graph).works)))


def cuGraphLaunch(runnable: Word, stream: Word) -> None:
    works = _get(runnable, Graph).works
    _own_stream(stream).enqueue(lambda: [work() for work in works])


def cuGraphDestroy(graph: Word) -> None:
    _destroy(graph, Graph)


cuGraphExecDestroy = cuGraphDestroy
