"""The work of `/v1/inpaint`, `/v1/outpaint` and `/v1/blend`, on a worker's thread."""

import itertools

import numpy as np
from starlette.responses import Response

from partpaint.errors import PartPaintError
from partpaint.pictures.masks import boxes_mask, hole_of, transparent_area
from partpaint.pictures.pillow import size_of
from partpaint.pictures.sides import Sides, parse_aspect
from partpaint.server.api import costs, forms
from partpaint.server.api.pictures import Upload, decode_together
from partpaint.server.traffic.workers import Job, Size


def inpaint(job: Job, form: forms.Inpaint) -> Response:
    if form.mask and form.box:
        raise PartPaintError("give either a mask or a box, not both")
    if form.label is not None and not form.mask:
        raise PartPaintError(f"there is no mask to take the label {form.label} from")
    image, mask = Upload(job, "image", form.image), Upload(job, "mask", form.mask) if form.mask else None
    job.reserve(image.size, (mask or image).size)
    with job.stage("decode"):
        picture = image.decode()
        size = size_of(picture.pixels)
        if mask is None and not form.box:
            hole, settings = None, {"grow": form.grow, "invert": form.invert}
        else:  # worked out here, so that it neither holds up the GPU nor keeps requests out of one batch
            drawn = mask.as_mask() if mask else boxes_mask(map(_box, form.box), size)
            hole, settings = hole_of(drawn, size, grow=form.grow, invert=form.invert, label=form.label), {}
            del drawn
    if hole is not None and not hole.any():
        return image.unchanged(picture, form.format)
    if hole is not None:
        job.check_cost(costs.inpaint_cost(hole))
    elif isinstance(picture.pixels, np.ndarray) and picture.pixels.shape[2:] in ((2,), (4,)):
        job.check_cost(costs.inpaint_cost(transparent_area(picture.pixels[..., -1])))
    picture.pixels = job.paint(job.painter.inpaint, picture.pixels, hole, seed=form.seed, **settings)
    return image.answer(picture.pixels, picture, form.format)


def outpaint(job: Job, form: forms.Outpaint) -> Response:
    if (form.aspect is not None) == any(form.sides()):
        raise PartPaintError("say how far to extend: give either aspect, or any of left, right, top and bottom")
    ratio = None if form.aspect is None else parse_aspect(form.aspect)

    def sides_of(size: Size) -> Sides:
        return form.sides() if ratio is None else Sides.for_aspect(*size, ratio)

    image = Upload(job, "image", form.image)
    canvases = [sides_of(size).outer(*size) for size in image.either_way]
    job.check_size("the extended canvas", *canvases)
    job.reserve(*canvases)
    with job.stage("decode"):
        picture = image.decode()
    size = size_of(picture.pixels)
    job.check_size("the extended canvas", sides_of(size).outer(*size))
    if not any(sides_of(size)):
        return image.unchanged(picture, form.format)
    job.check_cost(costs.outpaint_cost(size, sides_of(size)))
    settings = form.sides()._asdict() | {"aspect": ratio, "seed": form.seed}
    picture.pixels = job.paint(job.painter.outpaint, picture.pixels, **settings)
    return image.answer(picture.pixels, picture, form.format)


def blend(job: Job, form: forms.Blend) -> Response:
    def joined(one: Size, other: Size) -> Size:
        if form.vertical:
            return one[0] + form.gap + other[0], max(one[1], other[1])
        return max(one[0], other[0]), one[1] + form.gap + other[1]

    uploads = Upload(job, "first", form.first), Upload(job, "second", form.second)
    canvases = list(itertools.starmap(joined, itertools.product(*(upload.either_way for upload in uploads))))
    job.check_size("the joined canvas", *canvases)
    job.reserve(*canvases)
    with job.stage("decode"):
        pictures, source = decode_together(*uploads)
    job.check_size("the joined canvas", joined(*map(size_of, pictures)))
    job.check_cost(costs.blend_cost(list(map(size_of, pictures)), form.gap, 0 if form.vertical else 1))
    settings = {"gap": form.gap, "seed": form.seed, "vertical": form.vertical}
    return uploads[0].answer(job.paint(job.painter.blend, *pictures, **settings), source, form.format)


def _box(text: str) -> tuple[int, int, int, int]:
    x, y, width, height = map(int, text.split(","))
    return x, y, width, height
