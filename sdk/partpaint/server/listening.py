"""The socket, and the HTTP server on it."""

import ipaddress
import logging
import re
import socket

import uvicorn
from starlette.types import ASGIApp

from partpaint.errors import PartPaintError, one_line
from partpaint.server.limits import Limits
from partpaint.server.traffic.connections import protocol_with

TOKEN = re.compile(r"[!-~]{16,}")
MAKE_ONE = "make one with: python -c 'import secrets; print(secrets.token_urlsafe())'"


def listen(host: str, port: int, token: str | None, timeout: float) -> socket.socket:
    if token is not None and not TOKEN.fullmatch(token):
        raise PartPaintError(f"the token must be 16 or more ASCII characters, with no spaces; {MAKE_ONE}")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if token is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise PartPaintError(f"other machines can reach {host}, so set PARTPAINT_TOKEN or --token; {MAKE_ONE}")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise PartPaintError(f"cannot listen on {host}, port {port}: {one_line(error)}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # a client that never reads would hold its connection, and a shutdown
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(2000 * timeout))
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp, limits: Limits) -> uvicorn.Server:
    """On SIGTERM or Ctrl-C it stops listening, and gives the requests that have begun the grace period to finish."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        http=protocol_with(limits.timeout),
        ws="none",
        log_config=None,
        log_level=logging.getLogger("partpaint").getEffectiveLevel(),
        server_header=False,
        timeout_keep_alive=75,  # longer than load balancers keep theirs, or they would reuse one as it closes
        timeout_graceful_shutdown=limits.grace,
    )
    return uvicorn.Server(config)
