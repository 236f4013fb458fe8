"""Crosses a gap at full size: copies the quilt's pieces into it, and has the network paint their joins."""

import cv2
import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing import host
from partpaint.framing.frame import nearest_zero
from partpaint.framing.gaps import LEAST_STEP, Gap, span
from partpaint.framing.jobs import Job, fill
from partpaint.framing.scenery.looks import vivid
from partpaint.framing.scenery.morph import Horizons, colour_shift, progress
from partpaint.framing.scenery.quilt import Piece, Quilt
from partpaint.framing.scenery.stock import DEPTH, SEARCH, Stock
from partpaint.framing.windows import Layout
from partpaint.pictures.alpha import continue_alpha
from partpaint.pictures.residence import is_on_gpu, on_host

THUMBNAIL_UNIT = 144  # at most
PLAIN = 0.1  # how far a broad patch of a plain photo may differ from the rest at its height


def with_scenery(gap: Gap, layout: Layout, seed: int) -> Job:
    (unit, scale), axis = _measures(gap), gap.axis
    colours = slice(3 if gap.pixels.shape[2] > 2 else 1)
    if gap.pixels.shape[2] % 2 == 0:
        continue_alpha(gap.pixels[..., -1], gap.hole())
    target = gap.pixels[gap.box][..., colours]
    size = -(-target.shape[0] // scale), -(-target.shape[1] // scale)

    befores = [before for before, shore in zip((True, False), gap.shores, strict=True) if shore]
    photos, hiddens = zip(*(_photo(gap, before, unit, scale) for before in befores), strict=True)
    thumbnails = [_thumbnail(photo, scale) for photo in photos]
    horizons = Horizons(thumbnails, axis)
    photos, thumbnails = ([horizons.level(each, n) for n, each in enumerate(both)] for both in (photos, thumbnails))
    shift, stocks = colour_shift(thumbnails, axis, unit // scale), []
    for index, (before, thumbnail, hidden) in enumerate(zip(befores, thumbnails, hiddens, strict=True)):
        corner = np.zeros(2, int)
        corner[axis] = -thumbnail.shape[axis] if before else size[axis]
        hidden = _reduced(hidden[..., None], scale)[..., 0]
        stocks.append(Stock(thumbnail + (1 - 2 * index) * shift, hidden, corner, axis, unit // scale))

    quilt, painted = Quilt(size, stocks, axis, unit // scale, seed), target
    if is_on_gpu(target):
        painted = np.empty(target.shape, target.dtype)
    painted[...] = 0
    for piece in quilt.pieces():
        gone = progress((np.mgrid[piece.box][axis] + 0.5) / size[axis])[..., None].astype(np.float32)
        its_shift = shift[piece.box[0]] if len(shift) > 1 else shift
        _lay(piece, photos[piece.stock], piece.tint + 2 * (gone - piece.stock) * its_shift, painted, scale)
    horizons.restore(painted)
    if painted is not target:
        target[...] = painted

    hole, joins = np.zeros(gap.pixels.shape[:2], np.uint8), 255 * quilt.joins()
    horizons.restore(joins[..., None])
    joins = cv2.resize(joins, None, fx=scale, fy=scale)[: target.shape[0], : target.shape[1]]
    hole[gap.box] = cv2.compare(joins, 127, cv2.CMP_GT)
    yield from fill(gap.pixels, hole, layout, seed)


def is_plain(gap: Gap) -> bool:
    """Whether the pieces for a gap with one side would hold only sky or texture, and so nothing to recognise."""
    (unit, scale), before = _measures(gap), gap.shores[0]
    thumbnail = _thumbnail(_photo(gap, before, unit, scale)[0], scale)
    if not gap.axis:
        thumbnail = thumbnail[:: -1 if before else 1][: round(DEPTH[1] * unit / scale)]
    broad = vivid(cv2.blur(thumbnail, (unit // scale // 5,) * 2))
    return bool(np.abs(broad - np.median(broad, 1, keepdims=True)).mean(2).max() < PLAIN)


def _measures(gap: Gap) -> tuple[int, int]:
    """The unit, and the scale of the thumbnails."""
    unit = max(gap.unit, LEAST_STEP)
    return unit, -(-unit // THUMBNAIL_UNIT)


def _thumbnail(photo: np.ndarray, scale: int) -> np.ndarray:
    thumbnail = _reduced(photo, scale) / np.float32(host.white_of(photo.dtype))
    if not host.FLOAT_RANGE[0] <= thumbnail.min() <= thumbnail.max() <= host.FLOAT_RANGE[1]:
        raise PartPaintError(host.OUT_OF_RANGE)
    return thumbnail.repeat(3 // thumbnail.shape[2], 2)


def _photo(gap: Gap, before: bool, unit: int, scale: int) -> tuple[np.ndarray, np.ndarray]:
    """The colours on one side of the gap, in whole thumbnail pixels and a unit deep at least, and which are hidden."""
    depth = gap.start if before else gap.pixels.shape[gap.axis] - gap.stop
    wanted = int(np.clip(depth, unit, SEARCH * unit if gap.axis else unit)) // scale * scale
    along = slice(max(gap.start - wanted, 0), gap.start) if before else slice(gap.stop, gap.stop + wanted)
    pixels = on_host(gap.pixels[span(gap.axis, along)])
    padding, lacking = [(0, -side % scale) for side in pixels.shape[:2]], wanted - pixels.shape[gap.axis]
    padding[gap.axis] = (lacking, 0) if before else (0, lacking)
    if np.any(padding):
        pixels = np.pad(pixels, [*padding, (0, 0)], "symmetric")
    if pixels.shape[2] % 2:
        return pixels, np.zeros(pixels.shape[:2], np.uint8)
    pixels, hidden = pixels[..., :-1], (pixels[..., -1] == 0).view(np.uint8)
    # What cannot be seen must not be painted from.
    return np.zeros_like(pixels) if hidden.all() else nearest_zero(hidden, pixels) if hidden.any() else pixels, hidden


def _reduced(pixels: np.ndarray, scale: int) -> np.ndarray:
    plain = pixels if pixels.dtype.kind == "u" else pixels.astype(np.float32)
    size = pixels.shape[1] // scale, pixels.shape[0] // scale
    return np.atleast_3d(cv2.resize(plain, size, interpolation=cv2.INTER_AREA)).astype(np.float32)


def _lay(piece: Piece, photo: np.ndarray, tint: np.ndarray, painted: np.ndarray, scale: int) -> None:
    rows, columns, white = piece.offer.rows, piece.offer.columns, host.white_of(photo.dtype)
    size = piece.cover.shape[1] * scale, piece.cover.shape[0] * scale
    half = np.ptp(columns) / (len(columns) - 1) / 2 if len(columns) > 1 else 0.5
    left, right = (round((end + 0.5) * scale) for end in (columns.min() - half, columns.max() + half))
    source = photo[rows.start * scale : rows.stop * scale, left:right].astype(np.float32)
    new = cv2.resize(cv2.flip(source, 1) if columns[0] > columns[-1] else source, size, interpolation=cv2.INTER_CUBIC)
    new += cv2.resize(white * (tint if photo.shape[2] == 3 else tint[..., 0]), size)

    old = painted[tuple(slice(max(side.start, 0) * scale, side.stop * scale) for side in piece.box)]
    top, left = (max(-side.start, 0) * scale for side in piece.box)
    inside = slice(top, top + old.shape[0]), slice(left, left + old.shape[1])
    cover = cv2.resize(piece.cover, size)[inside]
    mixed = np.atleast_3d(cv2.blendLinear(new[inside], old.astype(np.float32), cover, 1 - cover))
    mixed.clip(0, white, out=mixed)
    old[...] = mixed if old.dtype.kind == "f" else np.rint(mixed, out=mixed)
