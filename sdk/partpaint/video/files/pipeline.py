"""Takes a video file through decoding, painting and encoding, each in a thread of its own."""

import itertools
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import av
import numpy as np
from tqdm import tqdm

from partpaint.files.atomic import refuse_to_overwrite
from partpaint.pictures.limit import check_size
from partpaint.pictures.masks import boxes_mask, hole_of
from partpaint.pictures.sides import Sides
from partpaint.video.files.encoding import Encoding, container_for
from partpaint.video.files.losses import Losses
from partpaint.video.files.masks import Masks
from partpaint.video.files.planes import Planes
from partpaint.video.files.reading import VideoFile
from partpaint.video.files.writing import Tracks, created
from partpaint.video.resampling import Region
from partpaint.video.stream import VideoStream

log = logging.getLogger("partpaint")

AHEAD = 4  # frames that wait between two threads
MOST_PACKETS = 256  # that wait for a frame to travel with

T = TypeVar("T")


@dataclass
class Work:
    """A frame, and the packets of other tracks that came before it."""

    packets: list[av.Packet]
    frame: av.VideoFrame | None = None
    hole: np.ndarray | None = None
    blocks: Region | None = None
    rgb: np.ndarray | None = None  # None if there is nothing to paint


def paint_video(
    source: Path, output: Path, open_stream: Callable[[], VideoStream], *, mask: Path | None,
    boxes: tuple[tuple[int, int, int, int], ...], aspect: float | None, grow: int, invert: bool, label: int | None,
    codec: str | None, crf: int | None, subtitles: bool, strip_metadata: bool, salvage: bool, max_megapixels: float,
) -> None:  # fmt: skip
    container_for(output)
    video = VideoFile(source, max_megapixels, salvage)
    masks = mask and Masks(mask, video, max_megapixels, grow, invert, label)
    refuse_to_overwrite([output], [source, mask, *(masks.files if masks else ())])
    geometry = video.geometry

    with ExitStack() as stack:
        reader = stack.enter_context(video.opened())
        writer = stack.enter_context(created(output, reader, strip_metadata))
        encoding = Encoding.choose(video.video_in(reader), video.first, writer, codec, crf)
        first = encoding.to_planes(video.first, geometry.stored)
        planes = Planes(first)
        sides = Sides() if aspect is None else geometry.sides_for(aspect, planes.block)
        size = sides.outer(*geometry.stored)
        check_size("the extended frame", *size, max_megapixels)
        tracks = Tracks(
            writer, video.video_in(reader), encoding.for_encoder(first), size, geometry, encoding, subtitles,
            strip_metadata,
        )  # fmt: skip

        holes: Iterator[np.ndarray]
        if masks:
            holes = stack.enter_context(closing(masks.holes()))
        elif boxes:
            hole = hole_of(boxes_mask(boxes, geometry.upright), geometry.upright, grow=grow, invert=invert)
            holes = itertools.repeat(geometry.to_stored(hole))
        else:
            hole = np.full(size, 255, np.uint8)
            hole[sides.inner(*geometry.stored)] = 0
            holes = itertools.repeat(hole)

        def decode() -> Iterator[Work]:
            hole, blocks, losses = None, None, Losses(geometry.stored)
            for work in _bundled(video.contents(reader)):
                if work.frame is not None:
                    losses.note(work.frame)
                    work.frame, work.hole = encoding.to_planes(work.frame, geometry.stored), next(holes, None)
                    if work.hole is None:
                        assert masks
                        raise masks.miscount("too few masks for the frames")
                    if work.hole is not hole or blocks is None:
                        hole, blocks = work.hole, planes.whole_blocks(work.hole)
                    work.blocks, work.rgb = blocks, planes.to_rgb(work.frame) if blocks.boxes else None
                yield work
            if masks and not masks.is_still and next(holes, None) is not None:
                raise masks.miscount("too many masks for the frames")

        decoded = stack.enter_context(_ahead(decode()))
        stream = open_stream()  # while the first frames decode
        painted = stack.enter_context(_ahead(_paint(stream, work, sides) for work in decoded))
        progress = stack.enter_context(tqdm(total=video.length, unit="frame", disable=None))
        for work in painted:
            for packet in work.packets:
                tracks.write_packet(packet)
            if (frame := work.frame) is not None:
                if work.rgb is not None and work.hole is not None and work.blocks:
                    frame = planes.extended(frame, sides) if any(sides) else frame
                    planes.put(frame, work.rgb, work.hole, work.blocks)
                tracks.write_frame(encoding.for_encoder(frame, work.hole))
                progress.update()
        tracks.finish()
    if not stream.frames:
        log.warning("%sthere was nothing to paint in any frame", f"the mask {mask} is empty, so " if mask else "")
    log.info("the network painted %d of the %d frames with a hole", stream.painted_frames, stream.frames)


def _paint(stream: VideoStream, work: Work, sides: Sides) -> Work:
    if work.rgb is not None and work.blocks:
        if any(sides):
            work.rgb = stream.outpaint(work.rgb, *sides)
        else:
            stream.inpaint(work.rgb, work.blocks.mask, out=work.rgb)
    elif work.frame is not None:
        stream.reset()
    return work


def _bundled(contents: Iterable[av.VideoFrame | av.Packet]) -> Iterator[Work]:
    work = Work([])
    for item in contents:
        if isinstance(item, av.VideoFrame):
            work.frame = item
        else:
            work.packets.append(item)
        if work.frame is not None or len(work.packets) >= MOST_PACKETS:
            yield work
            work = Work([])
    yield work


@contextmanager
def _ahead(items: Iterator[T]) -> Iterator[Iterator[T]]:
    """Runs an iterator in another thread, a few items ahead of its reader, to whom its errors go."""
    thread = ThreadPoolExecutor(1)
    waiting = deque(thread.submit(next, items, None) for _ in range(AHEAD))

    def results() -> Generator[T, None, None]:
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(next, items, None))
            yield item

    try:
        yield results()
    finally:
        thread.shutdown(cancel_futures=True)
