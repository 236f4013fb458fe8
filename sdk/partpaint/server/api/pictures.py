"""An uploaded picture, and the answer in its kind. Nothing here touches a disk."""

import io
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile
from starlette.datastructures import UploadFile
from starlette.responses import Response

from partpaint.errors import PartPaintError
from partpaint.files.formats import FORMATS
from partpaint.files.joining import reconcile
from partpaint.files.metadata import Metadata
from partpaint.files.reading import PictureFile, decode_picture, read_header
from partpaint.files.writing import encode_picture
from partpaint.pictures import cmyk
from partpaint.pictures.pillow import to_array
from partpaint.server.api.arrays import MAGIC, read_arrays, write_arrays
from partpaint.server.traffic.workers import Job

KINDS = {suffix[1:]: kind for suffix, kind in FORMATS.items()} | {"npy": "NPY"}
MEDIA_TYPES = {kind: f"image/{kind.lower()}" for kind in FORMATS.values()}
MEDIA_TYPES |= {"HEIF": "image/heic", "NPY": "application/x-npy"}
PNG_COLOUR_TYPE, INDEXED = 25, 3  # a byte of the header, and its value with a palette


class Upload:
    """Making one reads only the header, and refuses a picture that is too large."""

    def __init__(self, job: Job, name: str, file: UploadFile) -> None:
        self.job, self.name, self.data = job, name, file.file.read()
        self._array = next(read_arrays(self.data, name)) if self.data.startswith(MAGIC) else None
        self.kind, self.size = (
            read_header(io.BytesIO(self.data), name) if self._array is None else ("NPY", self._array.shape[:2])
        )
        job.check_size(name, self.size)
        self.either_way = self.size, self.size[::-1]  # which way up it is shows only once it is decoded

    def decode(self) -> PictureFile:
        if self._array is None:
            return decode_picture(io.BytesIO(self.data), self.name)
        return PictureFile(self._array, "NPY", Metadata())

    def as_mask(self) -> Any:
        """A palette PNG stays one, since its indices are its labels."""
        pixels = self.decode().pixels  # which refuses a damaged file
        is_indexed = self.kind == "PNG" and self.data[PNG_COLOUR_TYPE] == INDEXED
        return PngImageFile(io.BytesIO(self.data)) if is_indexed else pixels

    def answer(self, pixels: Any, source: PictureFile, suffix: str | None = None) -> Response:
        """The pixels with `source`'s metadata, in this upload's format unless `suffix` names another."""
        kind = self._answer_kind(suffix)
        with self.job.stage("encode"):
            if kind == "NPY":
                return Response(write_arrays(as_array(pixels)), media_type=MEDIA_TYPES[kind])
            if isinstance(pixels, np.ndarray) and pixels.shape[2:] == (1,):
                pixels = pixels[..., 0]
            file = io.BytesIO()
            encode_picture(file, "the result", kind, pixels, source)
            return Response(file.getvalue(), media_type=MEDIA_TYPES[kind])

    def unchanged(self, picture: PictureFile, suffix: str | None = None) -> Response:
        """The answer when there is nothing to paint. Encoding it again would only lose quality."""
        if self._answer_kind(suffix) == self.kind:
            return Response(self.data, media_type=MEDIA_TYPES[self.kind])
        return self.answer(picture.pixels, picture, suffix)

    def _answer_kind(self, suffix: str | None) -> str:
        return KINDS[suffix] if suffix else self.kind if self.kind in MEDIA_TYPES else "PNG"  # GIF is only read


def decode_together(first: Upload, second: Upload) -> tuple[list[Any], PictureFile]:
    """Their pixels in one colour space, and the picture whose metadata the result takes."""
    if "NPY" not in (first.kind, second.kind):
        return reconcile([first.decode(), second.decode()], [first.name, second.name])
    if first.kind != second.kind:
        raise PartPaintError("a .npy file has no colour profile to match: send both pictures as .npy, or neither")
    return [first.decode().pixels, second.decode().pixels], first.decode()


def as_array(pixels: Any) -> np.ndarray:
    """CMYK becomes the RGB in which it is painted."""
    return cmyk.to_rgb(to_array(pixels)) if isinstance(pixels, Image.Image) else pixels
