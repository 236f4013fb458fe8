"""Devices and contexts."""

import ctypes

from support.emulator import Fault
from support.emulator.driver.gpus import GPUS
from support.emulator.driver.handles import (
    PRIMARY_CONTEXTS,
    SETTINGS,
    Int,
    Word,
    context_stack,
    current_context,
    lookup,
    put,
)
from support.emulator.driver.streams import Context


def cuGetProcAddress() -> str:
    """Only the CUDA runtime calls this through its own lookup. Refused, PyTorch then finds no GPU."""
    return "NOT_SUPPORTED"


def cuInit(flags: Int) -> None:
    pass


def cuDriverGetVersion(version: Word) -> None:
    put(version, 13000, ctypes.c_int)


def cuDeviceGetCount(count: Word) -> None:
    put(count, len(PRIMARY_CONTEXTS), ctypes.c_int)


def cuDeviceGet(device: Word, ordinal: Int) -> str | None:
    if ordinal not in range(len(PRIMARY_CONTEXTS)):
        return "INVALID_DEVICE"
    put(device, ordinal, ctypes.c_int)
    return None


def cuDeviceGetName(name: Word, length: Int, device: Int) -> None:
    (ctypes.c_char * length).from_address(name).value = f"Emulated {GPUS[SETTINGS.archs[device]].name}".encode()


def cuDeviceGetAttribute(value: Word, attribute: Int, device: Int) -> None:
    arch = SETTINGS.archs[device]
    # SMs, the compute capability, the most shared memory for a block, and support for memory pools.
    known = {16: GPUS[arch].sms, 75: arch // 10, 76: arch % 10, 97: GPUS[arch].block_shared_bytes, 115: 1}
    if attribute not in known:
        raise Fault(f"device attribute {attribute} is not emulated", "NOT_SUPPORTED")
    put(value, known[attribute], ctypes.c_int)


def cuDevicePrimaryCtxRetain(context: Word, device: Int) -> None:
    put(context, PRIMARY_CONTEXTS[device])


def cuCtxGetCurrent(context: Word) -> None:
    put(context, context_stack()[-1] if context_stack() else 0)


def cuCtxGetId(context: Word, identity: Word) -> None:
    put(identity, 1 + lookup(context, Context).ordinal)


def cuCtxGetDevice(device: Word) -> None:
    put(device, current_context().ordinal, ctypes.c_int)


def cuCtxPushCurrent(context: Word) -> None:
    lookup(context, Context)
    context_stack().append(context)


def cuCtxPopCurrent(context: Word) -> None:
    current_context()
    popped = context_stack().pop()
    if context:
        put(context, popped)


def cuCtxSetCurrent(context: Word) -> None:
    context_stack()[-1:] = [context] if context else []


def cuCtxSynchronize() -> None:
    for capture in current_context().captures:
        capture.refuse("waiting for the whole context")
    current_context().drain()
