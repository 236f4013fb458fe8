"""Keeps out other sites' pages, and anyone without the token."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from partpaint.server.refusals import refusal

LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?")
PUBLIC_PATH = re.compile(r"/|/health|/openapi\.json|/page/[\w-]+\.\w+")  # they hold nothing private
POLICY = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(POLICY)
            await send(message)

        objection = self._objection(scope["path"], Headers(scope=scope))
        await (refusal(objection) if objection else self.app)(scope, receive, send_with_policy)

    def _objection(self, path: str, headers: Headers) -> HTTPException | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A site can point its own name at 127.0.0.1. With a token any name will do, since that site lacks the token.
        if self.token is None and not LOOPBACK_HOST.fullmatch(host):
            return HTTPException(403, "the Host header is not localhost: to serve under another name, set a token")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "the Origin header differs from Host: other sites' pages may not use this")
        if self.token is None or PUBLIC_PATH.fullmatch(path):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.token.encode()):
            return None
        return HTTPException(
            401, "the token is wrong or missing: send `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
        )
