"""Bounds the bytes that uploads and answers hold, and the time that a slow client may hold them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import TypeVar

import anyio
from python_multipart.multipart import parse_options_header
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from partpaint.server.limits import MB, Limits
from partpaint.server.refusals import CLIENT_LEFT, busy

SLOWEST = 16_000  # bytes a second
CHUNK = 1 << 18
TAIL = 1024  # bytes, in which a form must close
LINGER = 10  # seconds

T = TypeVar("T")


class Buffer:
    """Counts bytes, on the event loop. A transfer that is alone always fits."""

    def __init__(self, what: str, limits: Limits) -> None:
        self.what, self.capacity, self.held = what, limits.buffer_mb * MB, 0

    def take(self, count: int, own: int = 0) -> None:
        if self.held > own and self.held + count > self.capacity:
            raise busy(f"its buffer for {self.what} is full")
        self.held += count


class Pace:
    """Raises TimeoutError once a transfer has fallen `timeout` seconds behind the slowest rate."""

    def __init__(self, timeout: float) -> None:
        self.timeout = self.slack = timeout

    async def wait(self, step: Awaitable[T]) -> T:
        start = monotonic()
        with anyio.fail_after(self.slack):
            result = await step
        self.slack -= monotonic() - start
        return result

    def moved(self, count: int) -> None:
        self.slack = min(self.timeout, self.slack + count / SLOWEST)


class Uploads:
    """Bytes count as they arrive, so an upload that stalls holds only what it has sent, and no place in the queue."""

    def __init__(self, app: ASGIApp, limits: Limits, buffer: Buffer, check_room: Callable[[], None]) -> None:
        self.app, self.limits, self.buffer, self.check_room = app, limits, buffer, check_room

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = _Upload(Headers(scope=scope), receive, send, self)
        try:
            await self.app(scope, upload.receive, upload.send)
        finally:
            upload.release()


class _Upload:
    def __init__(self, headers: Headers, receive: Receive, send: Send, uploads: Uploads) -> None:
        self._receive, self._send = receive, send
        self.limits, self.buffer, self.check_room = uploads.limits, uploads.buffer, uploads.check_room
        self.declared, self.held, self.pace = int(headers.get("content-length", 0)), 0, Pace(self.limits.timeout)
        self.arriving = self.declared > 0 or "transfer-encoding" in headers
        self.boundary, self.tail = parse_options_header(headers.get("content-type"))[1].get(b"boundary"), b""

    async def receive(self) -> Message:
        if not self.arriving:
            return await self._receive()
        if not self.held:  # refusing now saves parsing it
            self._check_size(self.declared)
            self.check_room()
        try:
            message = await self.pace.wait(self._receive())
        except TimeoutError:
            self.arriving = False
            raise HTTPException(408, "the upload stalled, or is too slow", {"Connection": "close"}) from None
        self.arriving, count = message.get("more_body", False), len(message.get("body", b""))
        if message["type"] == "http.disconnect":
            raise HTTPException(CLIENT_LEFT, "the connection was dropped")
        self._check_size(self.held + count)
        self.buffer.take(count, self.held)
        self.held += count
        self.pace.moved(count)
        self.tail = (self.tail + message.get("body", b"")[-TAIL:])[-TAIL:]
        # The parser would pass over an unfinished last field, such as the mask.
        if not self.arriving and self.boundary and b"--%s--" % self.boundary not in self.tail:
            raise HTTPException(400, "the multipart form is cut short: it lacks its closing boundary")
        return message

    async def send(self, message: Message) -> None:
        if self.arriving and message["type"] == "http.response.body" and not message.get("more_body"):
            # Closing on unread bytes resets the connection, and a client that is still sending never sees why.
            await self._send({**message, "more_body": True})
            self.release()
            with anyio.move_on_after(min(LINGER, self.limits.timeout)):
                while (await self._receive()).get("more_body"):
                    pass
            message = {"type": "http.response.body"}
        await self._send(message)

    def release(self) -> None:
        self.buffer.held -= self.held
        self.held = 0

    def _check_size(self, count: int) -> None:
        if count > self.limits.max_upload_mb * MB:
            raise HTTPException(
                413, f"the upload is past the service's limit of {self.limits.max_upload_mb:g} MB (--max-upload-mb)"
            )


class Download(Response):
    """An answer that is sent as fast as the client reads it, and given up if that stalls."""

    def __init__(self, answer: Response, limits: Limits, buffer: Buffer) -> None:
        super().__init__(answer.body, answer.status_code, answer.headers)
        self.pace, self.buffer = Pace(limits.timeout), buffer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = memoryview(self.body)
        self.buffer.take(len(body))
        try:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            with suppress(TimeoutError):  # an unfinished answer closes the connection
                for start in range(0, len(body), CHUNK):
                    chunk, more = bytes(body[start : start + CHUNK]), start + CHUNK < len(body)
                    await self.pace.wait(send({"type": "http.response.body", "body": chunk, "more_body": more}))
                    self.pace.moved(CHUNK)
        finally:
            self.buffer.held -= len(body)
