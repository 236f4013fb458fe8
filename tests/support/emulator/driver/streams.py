"""Streams, events and capture.

Work is done as late as CUDA allows: only when the host waits for it, or for something ordered after it. So a missing
wait, or a pinned buffer that is reused too soon, gives a wrong result every time.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from support.emulator import Fault

Work = Callable[[], object]
GLOBAL, THREAD_LOCAL, RELAXED = range(3)  # CUstreamCaptureMode
_serials = itertools.count()


@dataclass(eq=False)
class Task:
    work: Work | None  # None once it is done
    after: list["Task"]
    serial: int = field(default_factory=lambda: next(_serials))


def complete(tasks: Iterable[Task | None]) -> None:
    """Does these tasks and all that they follow, in the order in which they were queued."""
    due, unvisited = set(), [task for task in tasks if task]
    while unvisited:
        if (task := unvisited.pop()).work and task not in due:
            due.add(task)
            unvisited += task.after
    works = [task.work for task in sorted(due, key=lambda task: task.serial) if task.work]
    for task in due:  # first, so that a fault abandons the rest
        task.work, task.after = None, []
    for work in works:
        work()


@dataclass
class Capture:
    mode: int
    thread: int
    works: list[Work] = field(default_factory=list)
    is_valid: bool = True

    def refuse(self, what: str, status: str = "STREAM_CAPTURE_UNSUPPORTED") -> None:
        self.is_valid = False
        raise Fault(f"{what} during stream capture", status)


@dataclass(eq=False)
class Stream:
    context: "Context"
    is_blocking: bool  # it is ordered with the legacy default stream
    last: Task | None = None
    capture: Capture | None = None

    def enqueue(self, work: Work, *after: Task | None) -> Task | None:
        if self.capture:
            if not self.capture.is_valid:
                raise Fault("the capture has already failed", "STREAM_CAPTURE_INVALIDATED")
            self.capture.works.append(work)
            return None
        followed = [stream.last for stream in self._implicitly_ordered()]
        self.last = Task(work, [task for task in (self.last, *after, *followed) if task])
        return self.last

    def synchronize(self) -> None:
        if self.capture:
            self.capture.refuse("waiting for the stream")
        complete([self.enqueue(lambda: None)])

    def _implicitly_ordered(self) -> list["Stream"]:
        if self is not self.context.legacy:
            return [self.context.legacy] if self.is_blocking else []
        blocking = [stream for stream in self.context.streams if stream.is_blocking]
        for capture in filter(None, (stream.capture for stream in blocking)):
            capture.refuse("use of the default stream", "STREAM_CAPTURE_IMPLICIT")
        return blocking


@dataclass(eq=False)
class Event:
    context: "Context"
    has_timing: bool
    task: Task | None = None
    clock: float | None = None


class Context:
    def __init__(self, ordinal: int, arch: int) -> None:
        self.ordinal, self.arch, self.legacy = ordinal, arch, Stream(self, False)
        self.streams = [self.legacy]

    @property
    def captures(self) -> list[Capture]:
        return [stream.capture for stream in self.streams if stream.capture]

    def drain(self) -> None:
        complete(stream.last for stream in self.streams)
