"""Crosses a gap at full size: copies the quilt's pieces into it, and has the network paint their joins."""

import cv2
import numpy as np

from partpaint.framing import host
from partpaint.framing.gaps import Gap
from partpaint.framing.jobs import Job, fill
from partpaint.framing.scenery.morph import Horizons, colour_shift, progress
from partpaint.framing.scenery.quilt import Piece, Quilt
from partpaint.framing.scenery.shores import Shore
from partpaint.framing.scenery.stock import Stock
from partpaint.framing.windows import Layout
from partpaint.pictures.alpha import continue_alpha
from partpaint.pictures.residence import is_on_gpu


def with_scenery(gap: Gap, layout: Layout, seed: int) -> Job:
    shores = [Shore(gap, is_before) for is_before, known in zip((True, False), gap.shores, strict=True) if known]
    axis, unit, scale = gap.axis, shores[0].unit, shores[0].scale
    if gap.pixels.shape[2] % 2 == 0:
        continue_alpha(gap.pixels[..., -1], gap.hole())
    target = gap.pixels[gap.box][..., : shores[0].pixels.shape[2]]
    size = -(-target.shape[0] // scale), -(-target.shape[1] // scale)

    horizons = Horizons([shore.thumbnail for shore in shores], axis)
    photos = [horizons.level(shore.pixels, index) for index, shore in enumerate(shores)]
    thumbnails = [horizons.level(shore.thumbnail, index) for index, shore in enumerate(shores)]
    shift, stocks = colour_shift(thumbnails, axis, unit), []
    for index, (shore, thumbnail) in enumerate(zip(shores, thumbnails, strict=True)):
        corner = np.zeros(2, int)
        corner[axis] = -thumbnail.shape[axis] if shore.is_before else size[axis]
        stocks.append(Stock(thumbnail + (1 - 2 * index) * shift, shore.hidden, corner, axis, unit))

    quilt, painted = Quilt(size, stocks, axis, unit, seed), target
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
    hole[gap.box] = cv2.threshold(joins, 127, 255, cv2.THRESH_BINARY)[1]
    yield from fill(gap.pixels, hole, layout, seed)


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
