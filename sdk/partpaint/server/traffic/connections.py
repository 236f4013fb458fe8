"""Closes connections whose request never arrives. uvicorn times only the silence after an answer."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol


def protocol_with(timeout: float) -> type[asyncio.Protocol]:
    """HTTP with a deadline for the headers, from the connection's start or from the first byte of a later request."""

    class Protocol(H11Protocol):
        _deadline: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._set_deadline()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if self.cycle is None or self.cycle.response_complete:
                self._set_deadline()
            else:
                self._clear_deadline()

        def connection_lost(self, exc: Exception | None) -> None:
            self._clear_deadline()
            super().connection_lost(exc)

        def _set_deadline(self) -> None:
            """A trickle of bytes does not put it off."""
            self._deadline = self._deadline or self.loop.call_later(timeout, self.transport.close)

        def _clear_deadline(self) -> None:
            if self._deadline:
                self._deadline.cancel()
            self._deadline = None

    return Protocol
