"""Allocating and copying."""

import ctypes
from functools import partial

import numpy as np

from support.emulator import Fault
from support.emulator.driver.handles import (
    PRIMARY_CONTEXTS,
    SETTINGS,
    Int,
    Word,
    current_context,
    find_stream,
    host_bytes,
    lookup,
    new_handle,
    put,
    unsafe_in_capture,
)
from support.emulator.driver.memory import POISON, heap, pinned


def cuMemAlloc(address: Word, size: Word) -> None:
    unsafe_in_capture("an allocation")
    put(address, heap.allocate(size, current_context().ordinal))


def cuMemFree(address: Word) -> None:
    unsafe_in_capture("freeing memory")
    current_context().drain()
    heap.free(address)


def cuMemHostAlloc(address: Word, size: Word, flags: Int) -> None:
    unsafe_in_capture("an allocation")
    put(address, pinned.allocate(size, 0 if SETTINGS.null else POISON))


def cuMemFreeHost(address: Word) -> None:
    unsafe_in_capture("freeing memory")
    current_context().drain()
    pinned.free(address)


def cuMemPoolCreate(pool: Word, properties: Word) -> None:
    allocation_type, _, location_type, ordinal = (ctypes.c_int * 4).from_address(properties)
    if (allocation_type, location_type) != (1, 1):
        raise Fault("a pool must be pinned to a device")
    put(pool, new_handle(ordinal))


def cuMemPoolSetAttribute(pool: Word, attribute: Int, value: Word) -> None:
    lookup(pool, int)


def cuMemPoolTrimTo(pool: Word, size: Word) -> None:
    lookup(pool, int)


def cuMemAllocFromPoolAsync(address: Word, size: Word, pool: Word, stream: Word) -> None:
    if find_stream(stream).capture:
        raise Fault("memory nodes in graphs are not emulated", "NOT_SUPPORTED")
    put(address, heap.allocate(1 if SETTINGS.null else size, lookup(pool, int)))


def cuMemFreeAsync(address: Word, stream: Word) -> None:
    if SETTINGS.null:
        return heap.free(address)
    find_stream(stream).enqueue(partial(heap.free, address))


def cuPointerGetAttribute(value: Word, attribute: Int, address: Word) -> str | None:
    if (ordinal := heap.ordinal_of(address)) is None:
        return "INVALID_VALUE"
    # Its context, its memory type, whether it is managed, and its GPU.
    known = {1: PRIMARY_CONTEXTS[ordinal], 2: 2, 8: 0, 9: ordinal}
    if attribute not in known:
        raise Fault(f"pointer attribute {attribute} is not emulated", "NOT_SUPPORTED")
    put(value, known[attribute], ctypes.c_uint64 if attribute == 1 else ctypes.c_int)
    return None


def cuPointerGetAttributes(count: Int, attributes: Word, values: Word, address: Word) -> str | None:
    pairs = zip(
        (ctypes.c_uint64 * count).from_address(values), (ctypes.c_int * count).from_address(attributes), strict=True
    )
    return next(filter(None, [cuPointerGetAttribute(value, attribute, address) for value, attribute in pairs]), None)


def cuMemcpyHtoDAsync(target: Word, source: Word, size: Word, stream: Word) -> None:
    heap.view(target, size)
    if (values := pinned.view(source, size)) is None:
        if capture := find_stream(stream).capture:
            capture.refuse("a copy from pageable memory")
        values = host_bytes(source, size).copy()  # the driver stages it before it returns
    find_stream(stream).enqueue(lambda: np.copyto(heap.view(target, size), values))


def cuMemcpyDtoHAsync(target: Word, source: Word, size: Word, stream: Word) -> None:
    heap.view(source, size)
    if (values := pinned.view(target, size)) is None:
        find_stream(stream).synchronize()  # a copy to pageable memory waits
        host_bytes(target, size)[:] = heap.view(source, size)
    else:
        find_stream(stream).enqueue(lambda: np.copyto(values, heap.view(source, size)))


def cuMemcpyDtoDAsync(target: Word, source: Word, size: Word, stream: Word) -> None:
    heap.view(target, size), heap.view(source, size)
    if abs(target - source) < size:
        raise Fault("the two ends of a copy overlap")
    find_stream(stream).enqueue(lambda: np.copyto(heap.view(target, size), heap.view(source, size)))
