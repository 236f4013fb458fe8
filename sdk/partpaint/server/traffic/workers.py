"""The bounded queue, and the threads that decode, paint and encode."""

import asyncio
import ctypes
import math
import os
import platform
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from partpaint.framing.cancellation import Cancelled, cancelled_when, stop_if_cancelled
from partpaint.painter import Painter
from partpaint.server.limits import LONGEST_SIDE, Limits
from partpaint.server.refusals import CAUSES, busy, refusal
from partpaint.server.traffic.batching import LARGEST_BATCH, Batcher
from partpaint.server.traffic.metrics import Metrics
from partpaint.server.traffic.transfers import Buffer, Download

Size = tuple[int, int]  # height and width
M_ARENA_MAX = -8


def default_workers(backend: str) -> int:
    """On a GPU, enough to fill one batch while another runs."""
    return min((os.cpu_count() or 1) + 1, 8) if backend == "cpu" else 2 * LARGEST_BATCH


def share_one_heap() -> None:
    """glibc gives each thread a heap, which keeps its last picture's memory: gigabytes, among many workers."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


class PixelBudget:
    """First come, first served, so that small pictures cannot starve a large one."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.used = capacity, 0
        self._front, self._freed = threading.Lock(), threading.Condition()

    def take(self, pixels: int) -> None:
        with self._front, self._freed:
            self._freed.wait_for(lambda: not self.used or self.used + pixels <= self.capacity)
            self.used += pixels

    def give_back(self, pixels: int) -> None:
        with self._freed:
            self.used -= pixels
            self._freed.notify()


class Job:
    """One request's use of the painter and of the pixel budget, and the time that each stage took."""

    def __init__(self, workers: "Workers") -> None:
        self.painter, self.pixels, self._workers = workers.painter, 0, workers
        self.seconds: dict[str, float] = {}
        self._queued, self.abandoned = time.perf_counter(), threading.Event()

    def check_size(self, what: str, *sizes: Size) -> None:
        """Refuses a picture that is too large, whichever of these sizes it has."""
        most = self._workers.limits.max_megapixels
        if not any(math.prod(size) <= most * 1e6 and max(size) <= LONGEST_SIDE for size in sizes):
            raise HTTPException(
                413,
                f"{what} is {sizes[0][1]}x{sizes[0][0]}, past the service's limit of {most:g} megapixels "
                f"(--max-megapixels) or {LONGEST_SIDE} pixels a side",
            )

    def check_cost(self, cost: float) -> None:
        if cost > (most := self._workers.limits.max_cost):
            raise HTTPException(
                413,
                f"the painting would cost {cost:.3g}, past the service's limit of {most:g} (--max-cost): "
                "paint less at a time, or start from a larger picture",
            )

    def reserve(self, *sizes: Size) -> None:
        """Waits for room for the largest of these sizes. Called once, before anything is decoded."""
        self.pixels = max(map(math.prod, sizes))
        self._workers.budget.take(self.pixels)
        self.seconds["queue"] = time.perf_counter() - self._queued

    def paint(self, method: Callable[..., Any], *pictures: Any, **settings: Any) -> Any:
        with self.stage("paint"):
            return self._workers.batcher.paint(self.abandoned, method, *pictures, **settings)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        stop_if_cancelled()
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start


class Workers:
    def __init__(self, painter: Painter, limits: Limits, metrics: Metrics) -> None:
        self.painter, self.limits, self._metrics = painter, limits, metrics
        threads = limits.workers or default_workers(painter.backend)
        self._pool, self._places, self._admitted = ThreadPoolExecutor(threads, "paint"), threads + limits.queue, 0
        self._answers = Buffer("answers", limits)
        self.budget = PixelBudget(round(limits.max_megapixels * 1e6))
        self.batcher = Batcher(painter.backend != "cpu", metrics)
        metrics.admitted.set_function(lambda: self._admitted)
        metrics.pixels.set_function(lambda: self.budget.used)
        metrics.buffered.labels("answers").set_function(lambda: self._answers.held)

    def check_room(self) -> None:
        if self._admitted >= self._places:
            raise busy("its queue is full")

    async def answer(self, request: Request, work: Callable[[Job, Any], Response], form: Any) -> Response:
        self.check_room()
        self._admitted += 1
        job = Job(self)
        future = self._pool.submit(self._run, work, job, form)

        def drop() -> None:
            future.cancel()  # which succeeds only while it waits
            job.abandoned.set()

        async def drop_if_abandoned() -> None:
            await request.receive()  # the body is in, so this can only be the client leaving
            drop()

        watcher = asyncio.create_task(drop_if_abandoned())
        try:
            await asyncio.wait([asyncio.wrap_future(future)])
        except asyncio.CancelledError:  # the grace period is over
            drop()
            raise busy("it is stopping") from None
        finally:
            watcher.cancel()
            self._admitted -= 1
        if future.cancelled():
            raise Cancelled
        return Download(future.result(), self.limits, self._answers)

    def _run(self, work: Callable[[Job, Any], Response], job: Job, form: Any) -> Response:
        try:
            with cancelled_when(job.abandoned.is_set):
                response = work(job, form)
        except CAUSES as error:  # answered here, since a traceback would keep the pictures past their budget
            return refusal(error)
        finally:
            self.budget.give_back(job.pixels)
        for stage, seconds in job.seconds.items():
            self._metrics.stages.labels(stage).observe(seconds)
        response.headers["Server-Timing"] = ", ".join(f"{name};dur={1000 * s:.1f}" for name, s in job.seconds.items())
        return response
