"""Puts the service together, as an ASGI application."""

import mimetypes
import sys
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from partpaint.painter import Painter
from partpaint.server.api.routes import routes
from partpaint.server.limits import Limits
from partpaint.server.refusals import CAUSES, refusal
from partpaint.server.traffic.guard import Guard
from partpaint.server.traffic.metrics import Counting, Metrics
from partpaint.server.traffic.transfers import Buffer, Uploads
from partpaint.server.traffic.workers import Workers

PAGE = Path(__file__).with_name("page")


def create_app(painter: Painter, limits: Limits, token: str | None = None) -> ASGIApp:
    MultiPartParser.spool_max_size = sys.maxsize  # or uploads past 1 MB would be written to a temporary file
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and browsers then refuse it
    metrics, uploads = Metrics(), Buffer("uploads", limits)
    metrics.buffered.labels("uploads").set_function(lambda: uploads.held)
    workers = Workers(painter, limits, metrics)
    router = routes(workers, metrics)

    async def refuse(request: Request, error: Exception) -> Response:
        return refusal(error)

    app = FastAPI(
        title="partpaint",
        summary="Paint the rest of a picture from a part of it.",
        version=version("partpaint"),
        exception_handlers=dict.fromkeys(CAUSES, refuse),
        # FastAPI's pages for the description load from other sites, and its telemetry is sent to one.
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.include_router(router)
    app.add_route("/", lambda request: FileResponse(PAGE / "index.html"), include_in_schema=False)
    app.mount("/page", StaticFiles(directory=PAGE))
    paths = {route.path for route in router.routes if isinstance(route, Route)}
    return Uploads(Counting(Guard(app, token), metrics, paths), limits, uploads, workers.check_room)
