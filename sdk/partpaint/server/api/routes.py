"""The routes, and their OpenAPI description."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from partpaint.errors import PartPaintError
from partpaint.server.api import editing, forms, painting
from partpaint.server.api.pictures import MEDIA_TYPES
from partpaint.server.limits import LONGEST_SIDE
from partpaint.server.refusals import Refusal
from partpaint.server.traffic.metrics import Metrics
from partpaint.server.traffic.workers import Workers

REFUSALS = {
    400: "The form cannot be parsed",
    401: "The token is wrong or missing",
    403: "The request came from another site's page",
    408: "The upload stalled",
    413: "The upload or the picture is too large, or the painting too costly",
    422: "A field, picture or mask is wrong",
    503: "The service is busy. Try again after Retry-After seconds",
}


async def _no_repeats(request: Request) -> None:
    """FastAPI would take the last, and pass over the rest."""
    for name, count in Counter(name for name, _ in (await request.form()).multi_items()).items():
        if count > 1 and name != "box":
            raise PartPaintError(f"the field {name[:40]!r} is given {count} times: send one request for each")


BINARY = {"schema": {"type": "string", "format": "binary"}}
TOKEN = [Depends(HTTPBearer(auto_error=False, description="Needed if the service has a token"))]  # `Guard` checks it
PAINTS: dict[str, Any] = {
    "dependencies": [*TOKEN, Depends(_no_repeats)],
    "response_class": Response,
    "responses": {
        200: {"description": "The painted picture", "content": dict.fromkeys(MEDIA_TYPES.values(), BINARY)},
        **{status: {"description": cause, "model": Refusal} for status, cause in REFUSALS.items()},
    },
}


class Info(BaseModel):
    backend: str
    max_megapixels: float
    max_cost: float
    max_upload_mb: float
    longest_side: int = LONGEST_SIDE


def routes(workers: Workers, measured: Metrics) -> APIRouter:
    router, limits = APIRouter(generate_unique_id_function=lambda route: route.name), workers.limits

    @router.post("/v1/inpaint", **PAINTS)
    async def inpaint(request: Request, form: Annotated[forms.Inpaint, File()]) -> Response:
        """Removes what the mask marks in white."""
        return await workers.answer(request, painting.inpaint, form)

    @router.post("/v1/outpaint", **PAINTS)
    async def outpaint(request: Request, form: Annotated[forms.Outpaint, File()]) -> Response:
        """Extends the picture past its edges."""
        return await workers.answer(request, painting.outpaint, form)

    @router.post("/v1/blend", **PAINTS)
    async def blend(request: Request, form: Annotated[forms.Blend, File()]) -> Response:
        """Joins two pictures, with a painted gap between them."""
        return await workers.answer(request, painting.blend, form)

    @router.post("/page/open", include_in_schema=False)
    async def open_photo(request: Request, form: Annotated[forms.Open, File()]) -> Response:
        return await workers.answer(request, editing.open_photo, form)

    @router.post("/page/save", include_in_schema=False)
    async def save_photo(request: Request, form: Annotated[forms.Save, File()]) -> Response:
        return await workers.answer(request, editing.save_photo, form)

    @router.get("/v1/info", dependencies=TOKEN)
    async def info() -> Info:
        """The backend that paints, and the limits on a request."""
        return Info(
            backend=workers.painter.backend,
            max_megapixels=limits.max_megapixels,
            max_upload_mb=limits.max_upload_mb,
            max_cost=limits.max_cost,
        )

    @router.get("/health")
    async def health() -> dict[str, str]:
        """Answers as soon as the model is loaded, however busy the service is."""
        return {"status": "ok"}

    @router.get("/metrics", dependencies=TOKEN, response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(measured.registry), media_type=CONTENT_TYPE_LATEST)

    return router
