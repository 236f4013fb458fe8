"""What `/metrics` reports."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("partpaint_requests", "Requests answered", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "partpaint_request_seconds", "From the headers to the answer", ["route"], buckets=SECONDS, registry=registry
        )
        self.stages = Histogram(
            "partpaint_stage_seconds", "Each stage of a request", ["stage"], buckets=SECONDS, registry=registry
        )
        self.batches = Histogram(
            "partpaint_batch_size", "Requests painted together", buckets=(1, 2, 4, 8, 16), registry=registry
        )
        self.admitted = Gauge("partpaint_requests_admitted", "Requests queued or at work", registry=registry)
        self.waiting = Gauge("partpaint_requests_waiting_for_gpu", "Decoded, and in no batch yet", registry=registry)
        self.pixels = Gauge("partpaint_pixels_in_use", "Pixels of the requests at work", registry=registry)
        self.buffered = Gauge("partpaint_buffered_bytes", "Bytes held for transfers", ["buffer"], registry=registry)


class Counting:
    def __init__(self, app: ASGIApp, metrics: Metrics, routes: set[str]) -> None:
        self.app, self.metrics, self.routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only known paths become labels, or clients could grow the registry without end.
        route, start, status = scope["path"] if scope["path"] in self.routes else "other", time.perf_counter(), 0

        def count(answered: int) -> None:
            nonlocal status
            status = answered
            self.metrics.requests.labels(route, status).inc()
            self.metrics.seconds.labels(route).observe(time.perf_counter() - start)

        async def send_counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                count(message["status"])
            await send(message)

        try:
            await self.app(scope, receive, send_counted)
        finally:
            if not status:
                count(500)
