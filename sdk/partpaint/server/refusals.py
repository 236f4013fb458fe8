"""Every refusal is a status and one line of JSON that names the cause."""

from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from partpaint.errors import PartPaintError
from partpaint.framing.cancellation import Cancelled
from partpaint_kernels.errors import GpuError

CAUSES = (HTTPException, RequestValidationError, PartPaintError, MemoryError, Cancelled)
CLIENT_LEFT = 499  # nobody reads it; nginx's code, so that metrics tell it apart


class Refusal(BaseModel):
    detail: str


def busy(reason: str) -> HTTPException:
    return HTTPException(503, f"the service is busy ({reason}): try again shortly", {"Retry-After": "1"})


def refusal(error: BaseException) -> JSONResponse:
    """The answer to one of `CAUSES`."""
    if isinstance(error, MemoryError):
        error = busy("it is out of memory")
    if isinstance(error, Cancelled):
        error = HTTPException(CLIENT_LEFT, "the connection was dropped")
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": "; ".join(map(_about_field, error.errors()[:5]))}, 422)
    return JSONResponse({"detail": str(error)}, 500 if isinstance(error.__cause__, GpuError) else 422)


def _about_field(fault: dict[str, Any]) -> str:
    field = str(fault["loc"][:2][-1])[:40]
    if fault["type"] == "missing":
        return f"{field} is missing from the multipart form"
    if fault["type"] == "extra_forbidden":
        return f"there is no field {field!r}"
    if field == "box":
        return "a box must be X,Y,W,H, in whole numbers"
    if "UploadFile" in fault["msg"]:
        return f"{field} must be an uploaded file (curl -F {field}=@FILE): the service reads no path or URL"
    return f"{field}: {fault['msg']}"
