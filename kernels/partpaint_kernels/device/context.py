"""A CUDA context: calling the driver in it, and releasing what it holds."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cuda.bindings import driver as cuda

from partpaint_kernels.errors import GpuError

ADVICE = {
    "CUDA_ERROR_NO_DEVICE": "there is no NVIDIA GPU",
    "CUDA_ERROR_OUT_OF_MEMORY": "the GPU is out of memory: paint fewer pictures at a time, or use the cpu backend",
    **dict.fromkeys(
        ("CUDA_ERROR_INVALID_IMAGE", "CUDA_ERROR_NO_BINARY_FOR_GPU", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
        "the driver is older than Triton's compiler: update it to 580 or later, or compile with 'triton<3.9'",
    ),
}


def call(function: Any, *arguments: Any) -> Any:
    results = function(*arguments)
    if status := results[0]:
        raise GpuError(f"{ADVICE.get(status.name, 'CUDA failed')} ({function.__name__}: {status.name})")
    return results[1] if len(results) > 1 else None


class _Entered(threading.local):
    def __init__(self) -> None:
        self.contexts: list[Context | None] = [None]


_entered = _Entered()


class Context:
    """Entering it makes it this thread's current context, and keeps other threads out. It may be entered again."""

    def __init__(self, handle: Any) -> None:
        self.handle, self.is_capturing = handle, False
        self._lock, self._dropped = threading.RLock(), deque[Callable[[], object]]()

    def __enter__(self) -> None:
        self._lock.acquire()
        try:
            if _entered.contexts[-1] is not self:
                call(cuda.cuCtxPushCurrent, self.handle)
        except BaseException:
            self._lock.release()
            raise
        _entered.contexts.append(self)

    def __exit__(self, *error: object) -> None:
        try:
            while self._dropped and not self.is_capturing:
                with suppress(GpuError, IndexError):
                    self._dropped.popleft()()
        finally:
            _entered.contexts.pop()
            if _entered.contexts[-1] is not self:
                cuda.cuCtxPopCurrent()
            self._lock.release()

    def call(self, function: Any, *arguments: Any) -> Any:
        if _entered.contexts[-1] is self:
            return call(function, *arguments)
        with self:
            return call(function, *arguments)

    def release_with(self, owner: object, release: Callable[[], object]) -> None:
        """Calls `release` in this context once the last reference to `owner` has gone."""
        weakref.finalize(owner, self._drop, release).atexit = False

    def _drop(self, release: Callable[[], object]) -> None:
        """The garbage collector calls this at any moment, so it must neither wait for a thread nor spoil a capture."""
        self._dropped.append(release)
        if self._lock.acquire(blocking=False):
            try:
                with suppress(GpuError), self:  # the context's owner may have destroyed it, and all that it held
                    pass
            finally:
                self._lock.release()


class Resource:
    """Something of the driver's, released when the last reference to it goes."""

    def __init__(self, context: Context, handle: Any, release: Any) -> None:
        self.handle = handle
        context.release_with(self, lambda: release(handle))
