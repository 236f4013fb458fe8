"""A contender in a process of its own, so that its memory is its own, and its threads and crashes harm no other."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from partpaint.errors import PartPaintError, one_line
from partpaint_bench.speed.cases import Contender, Entry, Step, make

WARM_UPS = 3
Result = TypeVar("Result")


class Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))
        self._process = psutil.Process(self._pool.submit(_pid).result())

    def set_up(self, entry: Entry) -> tuple[float, bool]:
        """Returns the seconds that it took, and whether it runs on a GPU."""
        return self._ask(_set_up, entry.maker, entry.arguments())

    def first_run(self) -> tuple[float, Any]:
        return self._ask(_timed_run)

    def warm_up(self) -> tuple[Any, int]:
        """The last result, and the most memory that the process, or one that it starts, held meanwhile."""
        peak = 0
        for _ in range(WARM_UPS):
            running = self._pool.submit(_timed_run)
            while True:
                with suppress(psutil.Error):
                    peak = max(peak, *(each.memory_info().rss for each in self._process.children() or [self._process]))
                if wait([running], 0.002).done:
                    break
        return self._answer(running.result)[1], peak

    def time(self, seconds: float) -> tuple[list[float], list[float]]:
        """Milliseconds on the device, and from end to end."""
        return self._ask(_time, seconds)

    def breakdown(self) -> list[Step]:
        return self._ask(_breakdown)

    def close(self) -> None:
        self._pool.shutdown()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, kind: type | None, *rest: object) -> None:
        if kind:  # it may be minutes into compiling
            with suppress(psutil.Error):
                for process in (*self._process.children(recursive=True), self._process):
                    process.kill()
        self.close()

    def _ask(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._answer(lambda: self._pool.submit(function, *arguments).result())

    @staticmethod
    def _answer(result: Callable[[], Result]) -> Result:
        try:
            return result()
        except Exception as error:  # a baseline may fail in any way, and the others must still be timed
            raise PartPaintError(one_line(error)) from error


_contender: Contender  # in the worker's process


def _pid() -> int:
    return int(psutil.Process().pid)


def _set_up(maker: str, arguments: tuple[Any, ...]) -> tuple[float, bool]:
    global _contender
    started = time.perf_counter()
    _contender = make(maker, arguments)
    return time.perf_counter() - started, _contender.on_gpu


def _timed_run() -> tuple[float, Any]:
    started = time.perf_counter()
    result = _contender.run()
    return 1000 * (time.perf_counter() - started), result


def _time(seconds: float) -> tuple[list[float], list[float]]:
    def repeat(once: Callable[[], float]) -> list[float]:
        once()  # warms the caches that the contender before has cooled
        stop, times = time.perf_counter() + seconds, [once()]
        while time.perf_counter() < stop:
            times.append(once())
        return times

    end_to_end = repeat(lambda: _timed_run()[0])
    return repeat(_contender.device_ms) if _contender.device_ms else end_to_end, end_to_end


def _breakdown() -> list[Step]:
    return _contender.breakdown() if _contender.breakdown else []
