"""Capturing and replaying graphs."""

import ctypes
import threading
from dataclasses import dataclass

from support.emulator import Fault
from support.emulator.driver.handles import (
    Int,
    Word,
    destroy,
    find_stream,
    lookup,
    new_handle,
    own_stream,
    put,
)
from support.emulator.driver.streams import RELAXED, Capture, Work


@dataclass
class Graph:
    works: list[Work]


def cuStreamBeginCapture(stream: Word, mode: Int) -> None:
    if (on := find_stream(stream)) is on.context.legacy:
        raise Fault("the default stream cannot be captured", "STREAM_CAPTURE_UNSUPPORTED")
    if on.capture:
        raise Fault("the stream is already being captured", "ILLEGAL_STATE")
    on.capture = Capture(mode, threading.get_ident())


def cuStreamIsCapturing(stream: Word, status: Word) -> None:
    capture = find_stream(stream).capture
    put(status, 0 if capture is None else 1 if capture.is_valid else 2, ctypes.c_int)


def cuStreamEndCapture(stream: Word, graph: Word) -> None:
    if (capture := find_stream(stream).capture) is None:
        raise Fault("the stream is not being captured", "ILLEGAL_STATE")
    if capture.mode != RELAXED and capture.thread != threading.get_ident():
        raise Fault("another thread began this capture", "STREAM_CAPTURE_WRONG_THREAD")
    find_stream(stream).capture = None
    if not capture.is_valid:
        raise Fault("the capture has failed", "STREAM_CAPTURE_INVALIDATED")
    put(graph, new_handle(Graph(capture.works)))


def cuGraphInstantiateWithFlags(runnable: Word, graph: Word, flags: Word) -> None:
    put(runnable, new_handle(Graph(lookup(graph, Graph).works)))


def cuGraphLaunch(runnable: Word, stream: Word) -> None:
    works = lookup(runnable, Graph).works
    own_stream(stream).enqueue(lambda: [work() for work in works])


def cuGraphDestroy(graph: Word) -> None:
    destroy(graph, Graph)


cuGraphExecDestroy = cuGraphDestroy
