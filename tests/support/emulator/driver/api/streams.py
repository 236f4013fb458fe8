"""Streams and events."""

import ctypes

from support.emulator import Fault
from support.emulator.driver.handles import (
    Int,
    Word,
    current_context,
    destroy,
    find_stream,
    lookup,
    new_handle,
    put,
    unsafe_in_capture,
)
from support.emulator.driver.streams import Event, Stream, complete
from support.emulator.ptx import executor

MS_PER_INSTRUCTION = 1e-8  # events need some clock. This one means nothing


def cuStreamCreate(stream: Word, flags: Int) -> None:
    current_context().streams.append(made := Stream(current_context(), is_blocking=not flags & 1))
    put(stream, new_handle(made))


def cuStreamDestroy(stream: Word) -> None:
    destroy(stream, Stream)


def cuStreamSynchronize(stream: Word) -> None:
    find_stream(stream).synchronize()


def cuStreamWaitEvent(stream: Word, event: Word, flags: Int) -> None:
    if capture := find_stream(stream).capture:
        capture.refuse("waiting for work outside the graph", "STREAM_CAPTURE_ISOLATION")
    find_stream(stream).enqueue(lambda: None, lookup(event, Event).task)


def cuEventCreate(event: Word, flags: Int) -> None:
    put(event, new_handle(Event(current_context(), has_timing=not flags & 2)))


def cuEventDestroy(event: Word) -> None:
    destroy(event, Event)


def cuEventRecord(event: Word, stream: Word) -> None:
    recorded, on = lookup(event, Event), find_stream(stream)
    if on.capture:
        raise Fault("events in graphs are not emulated", "NOT_SUPPORTED")
    if recorded.context is not on.context:
        raise Fault("the event and the stream belong to different contexts", "INVALID_HANDLE")
    recorded.clock = None
    recorded.task = on.enqueue(lambda: setattr(recorded, "clock", MS_PER_INSTRUCTION * executor.instructions.total()))


def cuEventQuery(event: Word) -> str | None:
    unsafe_in_capture("a query of an event")
    return "NOT_READY" if (task := lookup(event, Event).task) and task.work else None


def cuEventSynchronize(event: Word) -> None:
    unsafe_in_capture("waiting for an event")
    complete([lookup(event, Event).task])


def cuEventElapsedTime(milliseconds: Word, start: Word, stop: Word) -> None:
    first, last = lookup(start, Event), lookup(stop, Event)
    if first.clock is None or last.clock is None or not (first.has_timing and last.has_timing):
        raise Fault("an event has not happened, or has no timing", "INVALID_HANDLE")
    put(milliseconds, last.clock - first.clock, ctypes.c_float)
