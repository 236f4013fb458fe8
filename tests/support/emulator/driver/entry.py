"""Gives libcuda.c a C function for each driver call, counts the calls, and reports faults."""

import atexit
import ctypes
import gc
import json
import os
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, get_args, get_type_hints

from support.emulator import Fault, native
from support.emulator.driver import api
from support.emulator.driver.handles import SETTINGS, STATUSES
from support.emulator.ptx import executor

# Under --null, all of these return from C.
WORK = ("cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuEventRecord", "cuEventQuery", "cuStreamWaitEvent")
WAITS = ("cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize")
CONTEXTS = ("cuCtxPushCurrent", "cuCtxPopCurrent")

calls: Counter[str] = Counter()
_lock = threading.RLock()


def _answer(name: str, function: Callable[..., str | None] | None, arguments: tuple[int, ...]) -> int:
    with _lock:
        calls[name] += 1
        collecting = gc.isenabled()
        gc.disable()  # a finaliser would call the driver in the middle of a kernel
        try:
            if function is None:
                raise Fault("this driver call is not emulated", "NOT_SUPPORTED")
            return STATUSES[function(*arguments) or "SUCCESS"]
        except MemoryError:
            return STATUSES["OUT_OF_MEMORY"]
        except Fault as fault:
            _report(f"{name}: {fault}")
            return STATUSES[fault.status]
        except BaseException as error:  # ctypes would print it, and return success
            traceback.print_exc()
            _report(f"{name}: the emulator stopped with {error!r}")
            return STATUSES["UNKNOWN"]
        finally:
            if collecting:
                gc.enable()


def _report(message: str) -> None:
    print(f"emulator: {message}", file=sys.stderr)
    with (SETTINGS.reports / f"{os.getpid()}.faults").open("a") as file:
        print(message, file=file)


@atexit.register
def _save_counts() -> None:
    counts = {"calls": calls, "kernels": executor.instructions}
    (SETTINGS.reports / f"{os.getpid()}.counts").write_text(json.dumps(counts))


@cache
def _c_function(name: str) -> Any:
    if SETTINGS.null and name.startswith(WORK + WAITS + CONTEXTS):
        return native.loaded().do_nothing
    function = api.CALLS.get(name)
    hints = get_type_hints(function, include_extras=True) if function else {}
    types = [get_args(hint)[1] for parameter, hint in hints.items() if parameter != "return"]
    return ctypes.CFUNCTYPE(ctypes.c_int, *types)(lambda *arguments: _answer(name, function, arguments))


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
def _look_up(name: bytes) -> int | None:
    return ctypes.cast(_c_function(name.decode()), ctypes.c_void_p).value


ctypes.c_void_p.in_dll(native.loaded(), "look_up").value = ctypes.cast(_look_up, ctypes.c_void_p).value
