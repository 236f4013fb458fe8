"""Paints the requests that waited for the GPU together. None waits for company."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from partpaint.framing.cancellation import cancelled_when
from partpaint.server.traffic.metrics import Metrics

log = logging.getLogger("partpaint")

LARGEST_BATCH = 16


@dataclass(eq=False)
class _Call:
    kind: tuple[Any, ...]  # what the calls of one batch share
    pictures: tuple[Any, ...]
    abandoned: threading.Event
    tried: bool = False
    result: Any = None


class Batcher:
    def __init__(self, enabled: bool, metrics: Metrics) -> None:
        self._enabled, self._on_batch = enabled, metrics.batches.observe
        self._waiting: list[_Call] = []
        self._busy, self._changed = False, threading.Condition()
        metrics.waiting.set_function(lambda: len(self._waiting))

    def paint(self, abandoned: threading.Event, method: Callable[..., Any], *pictures: Any, **settings: Any) -> Any:
        """Calls a Painter's `method`, on lists if other threads wait to call it with the same settings."""
        call = _Call((method, settings), pictures, abandoned)
        if self._enabled and (batch := self._wait_to_lead(call)):
            try:
                self._on_batch(len(batch))
                # One that is abandoned fails the batch, and the others go on without it.
                with cancelled_when(lambda: any(each.abandoned.is_set() for each in batch)):
                    results = method(*map(list, zip(*(each.pictures for each in batch), strict=True)), **settings)
                for each, result in zip(batch, results, strict=True):
                    each.result = result
            except Exception as error:
                if len(batch) == 1:
                    raise
                log.info("a batch failed, so its requests are painted one by one: %r", error)
            finally:
                self._finish(batch)
        if call.result is not None:
            return call.result
        self._on_batch(1)
        return method(*pictures, **settings)

    def _wait_to_lead(self, call: _Call) -> list[_Call]:
        """The batch that this thread is to paint, or none if another thread took its call along."""
        with self._changed:
            self._waiting.append(call)
            self._changed.wait_for(lambda: call.tried or (not self._busy and self._waiting[0] is call))
            if call.tried:
                return []
            batch = [each for each in self._waiting if each.kind == call.kind][:LARGEST_BATCH]
            self._waiting, self._busy = [each for each in self._waiting if each not in batch], True
            return batch

    def _finish(self, batch: list[_Call]) -> None:
        with self._changed:
            for each in batch:
                each.tried = True
            self._busy = False
            self._changed.notify_all()
