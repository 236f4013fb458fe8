"""The fields of each request, which also make its OpenAPI description."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from partpaint.pictures.sides import Sides
from partpaint.server.limits import LONGEST_SIDE

Pixels = Annotated[int, Field(ge=0, le=LONGEST_SIDE)]
Box = Annotated[str, Field(pattern=r"^ *-?[0-9]{1,9} *(, *-?[0-9]{1,9} *){3}$", examples=["900,400,300,500"])]
Picture = Annotated[UploadFile, Field(description="A JPEG, PNG, WebP, TIFF, AVIF, HEIC, BMP, GIF or .npy file")]
Format = Literal["jpg", "jpeg", "png", "webp", "tif", "tiff", "avif", "heic", "bmp", "npy"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a mistyped field must not be passed over


class Painting(Strict):
    seed: int = Field(0, ge=0, lt=2**63, description="Each seed gives another fill")
    format: Format | None = Field(None, description="The answer's format. By default, the (first) picture's")


class Extension(Strict):
    left: Pixels = 0
    right: Pixels = 0
    top: Pixels = 0
    bottom: Pixels = 0

    def sides(self) -> Sides:
        return Sides(self.left, self.right, self.top, self.bottom)


class Inpaint(Painting):
    image: Picture
    mask: UploadFile | None = Field(None, description="White is painted. With no mask or box, what is transparent is")
    box: list[Box] = Field([], description="X,Y,W,H of a box to paint, in place of a mask. Repeatable")
    grow: Pixels = Field(0, description="Widens the hole, to take an object's rim too")
    invert: bool = Field(False, description="Paints where the mask is black")
    label: int | None = Field(None, ge=0, lt=2**63, description="Paints only this value or palette index of the mask")


class Outpaint(Painting, Extension):
    image: Picture
    aspect: str | None = Field(None, max_length=40, description="Extends evenly to W:H, in place of the sides")


class Blend(Painting):
    first: Picture
    second: Picture
    gap: Pixels = Field(256, description="The width that is painted between the two")
    vertical: bool = Field(False, description="Puts the first above the second")


class Open(Strict):
    image: Picture


class Save(Extension):
    image: Picture
    patches: UploadFile | None = None  # arrays: each patch's (top, left) on the canvas, then the patches
