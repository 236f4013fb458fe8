"""Opens and saves a photo for the page, which holds it as exact pixels and paints crops of them through `/v1`."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageCms
from starlette.responses import Response

from partpaint.errors import PartPaintError
from partpaint.pictures import cmyk
from partpaint.pictures.pillow import size_of, to_array
from partpaint.pictures.sides import Sides
from partpaint.server.api import forms
from partpaint.server.api.arrays import read_arrays, write_arrays
from partpaint.server.api.pictures import MEDIA_TYPES, Upload, as_array
from partpaint.server.traffic.workers import Job

LEVELS = np.arange(0, 256, 5, dtype=np.uint8)


def open_photo(job: Job, form: forms.Open) -> Response:
    """Answers with the upright pixels, then a table for showing them if they are not sRGB."""
    image = Upload(job, "the photo", form.image)
    job.reserve(image.size)
    with job.stage("decode"):
        picture = image.decode()
    pixels, table = np.atleast_3d(as_array(picture.pixels)), _table_to_srgb(picture.metadata.profile)
    return Response(write_arrays(pixels, *([] if table is None else [table])), media_type=MEDIA_TYPES["NPY"])


def save_photo(job: Job, form: forms.Save) -> Response:
    """Lays the page's patches over the original, and answers in its format and with its metadata."""
    image, sides = Upload(job, "the photo", form.image), form.sides()
    canvases = [sides.outer(*size) for size in image.either_way]
    job.check_size("the extended canvas", *canvases)
    job.reserve(*canvases)
    with job.stage("decode"):
        picture = image.decode()
    job.check_size("the extended canvas", sides.outer(*size_of(picture.pixels)))
    if form.patches is None:
        return image.unchanged(picture)
    picture.pixels = _patched(picture.pixels, sides, form.patches.file.read())
    return image.answer(picture.pixels, picture)


def _patched(original: Any, sides: Sides, patches: bytes) -> Any:
    before = np.atleast_3d(as_array(original))
    canvas = np.pad(before, ((sides.top, sides.bottom), (sides.left, sides.right), (0, 0)))
    arrays = read_arrays(patches, "patches")
    try:
        for (top, left), patch in zip(next(arrays).tolist(), arrays, strict=True):
            np.copyto(canvas[top : top + patch.shape[0], left : left + patch.shape[1]], patch, casting="no")
        if not isinstance(original, Image.Image):
            return canvas
        inner = sides.inner(*before.shape[:2])
        return cmyk.to_image(canvas, [(inner, to_array(original), (canvas[inner] == before).all(2))])
    except (StopIteration, TypeError, ValueError) as error:
        raise PartPaintError("the patches do not fit the photo") from error


def _table_to_srgb(profile: bytes | None) -> np.ndarray | None:
    """The sRGB colour at each of `LEVELS` of red, green and blue, as [red, green x blue, 3]."""
    if profile is None:
        return None
    grid = np.stack(np.meshgrid(LEVELS, LEVELS, LEVELS, indexing="ij"), -1).reshape(len(LEVELS), -1, 3)
    colours = Image.fromarray(grid[..., 0] if profile[16:20] == b"GRAY" else grid)
    try:
        srgb = ImageCms.createProfile("sRGB")
        table = np.asarray(ImageCms.profileToProfile(colours, io.BytesIO(profile), srgb, outputMode="RGB"))
    except ImageCms.PyCMSError:  # a damaged profile, or a CMYK one: the values are shown as they are
        return None
    return table if np.abs(table.astype(int) - grid).max() > 1 else None
