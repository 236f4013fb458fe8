"""The state that all driver calls share: handles, and each thread's contexts."""

import ctypes
import itertools
import threading
from typing import Annotated, Any, TypeVar

import numpy as np

from support.emulator import Fault, Settings
from support.emulator.driver.streams import GLOBAL, RELAXED, Context, Stream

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

_settings = Settings.from_environment()
if _settings is None:
    raise ImportError("start the emulator with `python -m support.emulator`")
SETTINGS = _settings


_objects: dict[int, object] = {}
_handles, _thread = itertools.count(0x1000, 16), threading.local()


def new_handle(value: object) -> int:
    _objects[handle := next(_handles)] = value
    return handle


def lookup(handle: int, kind: type[Kind]) -> Kind:
    if not isinstance(value := _objects.get(handle), kind):
        raise Fault(f"{handle:#x} is not a live {kind.__name__.lower()}", "INVALID_HANDLE")
    return value


def destroy(handle: int, kind: type) -> None:
    lookup(handle, kind)
    del _objects[handle]


def put(address: int, value: float, kind: Any = ctypes.c_uint64) -> None:
    kind.from_address(address).value = value


PRIMARY_CONTEXTS = [new_handle(Context(ordinal, arch)) for ordinal, arch in enumerate(SETTINGS.archs)]


def context_stack() -> list[int]:
    stack: list[int] = _thread.__dict__.setdefault("contexts", PRIMARY_CONTEXTS[:1] if SETTINGS.null else [])
    return stack


def current_context() -> Context:
    if not context_stack():
        raise Fault("this thread has no current context", "INVALID_CONTEXT")
    return lookup(context_stack()[-1], Context)


def find_stream(handle: int) -> Stream:
    return current_context().legacy if handle in (0, 1) else lookup(handle, Stream)


def own_stream(handle: int) -> Stream:
    if (stream := find_stream(handle)).context is not current_context():
        raise Fault("the stream belongs to another context", "INVALID_HANDLE")
    return stream


def unsafe_in_capture(what: str) -> None:
    for capture in current_context().captures:
        if capture.mode == GLOBAL or (capture.mode != RELAXED and capture.thread == threading.get_ident()):
            capture.refuse(what)


def host_bytes(address: int, size: int) -> np.ndarray:
    return np.ctypeslib.as_array((ctypes.c_ubyte * size).from_address(address))
