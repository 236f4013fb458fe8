"""`partpaint video`."""

import os
from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError, needs_extra
from partpaint.files.atomic import refuse_to_overwrite
from partpaint.pictures.sides import parse_aspect

MAX_MEGAPIXELS = 70.0  # twice 8K. A few dozen frames are in memory at a time


@click.command()
@click.argument("source", metavar="VIDEO", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="An .mp4, .mov, .mkv, .webm or .gif file.")
@click.option("--mask", type=options.PATH, help="One picture, a folder with one for each frame, or a video.")
@options.boxes
@click.option("--aspect", metavar="W:H", help="Extend evenly to these proportions, such as 16:9.")
@click.option("--grow", type=options.COUNT, default=0, metavar="PX", help="Widen the hole by so many pixels.")
@click.option("--invert", is_flag=True, help="Paint where the mask is black.")
@options.label
@options.seed
@click.option("--codec", help="h264, hevc, vp9, av1, prores, ffv1 or an FFmpeg encoder.  [default: the input's]")
@click.option("--crf", type=click.IntRange(0, 63), metavar="N", help="The encoder's quality: less is better.")
@click.option("--no-subtitles", "subtitles", flag_value=False, default=True, help="Leave out subtitle tracks.")
@options.strip_metadata
@click.option("--salvage", is_flag=True, help="Paint what can be read of a damaged or unfinished file.")
@options.model
@options.backend
@click.option(
    "--max-megapixels", type=click.FloatRange(0, min_open=True), default=MAX_MEGAPIXELS, metavar="N",
    help=f"Refuse larger frames.  [default: {MAX_MEGAPIXELS:g}]",
)  # fmt: skip
@options.verbose
def video(
    source: Path, output: Path, aspect: str | None, seed: int, model: Path | None, backend: str, **job: Any
) -> None:
    """Remove what a mask or a box marks from VIDEO, or extend it to an aspect.

    The fill holds still, follows the camera and the light, and starts afresh at each cut.
    Sound, timing, rotation and colour tags are kept.
    """
    if sum(map(bool, (job["mask"], job["boxes"], aspect))) != 1:
        raise PartPaintError("say what to paint: give one of --mask, --box and --aspect")
    if aspect and (job["grow"] or job["invert"]):
        raise PartPaintError("--grow and --invert go with --mask or --box, not with --aspect")
    if job["label"] is not None and not job["mask"]:
        raise PartPaintError("--label needs a mask")
    refuse_to_overwrite([output], [model])
    os.environ.setdefault("SVT_LOG", "0")  # the AV1 encoder prints its settings
    with needs_extra("video"):
        from partpaint.video.files.pipeline import paint_video
    from partpaint import Painter, VideoStream

    def open_stream() -> VideoStream:
        return VideoStream(Painter(model, backend, max_megapixels=job["max_megapixels"]), seed)

    paint_video(source, output, open_stream, aspect=parse_aspect(aspect) if aspect else None, **job)
