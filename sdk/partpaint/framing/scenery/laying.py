"""Crosses a gap at full size: copies the quilt's pieces into it, and has the network paint their joins."""

from dataclasses import replace

import cv2
import numpy as np

from partpaint.framing import host
from partpaint.framing.cancellation import stop_if_cancelled
from partpaint.framing.gaps import Gap
from partpaint.framing.jobs import Job, fill
from partpaint.framing.scenery.heights import Heights, rows_of, with_relief
from partpaint.framing.scenery.morph import colour_shift, progress
from partpaint.framing.scenery.quilt import Piece, Quilt
from partpaint.framing.scenery.shores import Shore
from partpaint.framing.scenery.stock import Stock
from partpaint.framing.windows import Layout
from partpaint.pictures.alpha import continue_alpha
from partpaint.pictures.residence import is_on_gpu

JOIN_UNIT = 360  # in the network's pixels. Joins lie all over a gap, and at full size would take most of the time


def with_scenery(gap: Gap, shores: list[Shore], layout: Layout, seed: int) -> Job:
    axis, unit, scale = gap.axis, shores[0].unit, shores[0].scale
    if gap.pixels.shape[2] % 2 == 0:
        continue_alpha(gap.pixels[..., -1], gap.hole())
    target = gap.pixels[gap.box][..., : shores[0].pixels.shape[2]]
    size = -(-target.shape[0] // scale), -(-target.shape[1] // scale)

    heights = Heights([shore.thumbnail for shore in shores], axis)
    thumbnails = [heights.level(shore.thumbnail, index) for index, shore in enumerate(shores)]
    unwanted = [heights.level(shore.unwanted, index) for index, shore in enumerate(shores)]
    shift, stocks = colour_shift(thumbnails, unwanted, axis, unit), []
    for index, (shore, thumbnail) in enumerate(zip(shores, thumbnails, strict=True)):
        corner = np.zeros(2, int)
        corner[axis] = -thumbnail.shape[axis] if shore.is_before else size[axis]
        stocks.append(Stock(thumbnail + (1 - 2 * index) * shift, unwanted[index], corner, axis, unit))

    random = np.random.default_rng((seed, axis, int(shores[0].is_before)))
    quilt, rows = Quilt(size, stocks, axis, unit, random), heights.in_quilt(size)
    if axis:
        rows = with_relief(rows, thumbnails, gap.shores, unit, random)
    painted = np.empty(target.shape, target.dtype) if is_on_gpu(target) else target
    painted[...] = 0
    for piece in quilt.pieces():
        stop_if_cancelled()
        gone = progress((np.mgrid[piece.box][axis] + 0.5) / size[axis])[..., None].astype(np.float32)
        its_shift = shift[piece.box[0]] if len(shift) > 1 else shift
        # The piece was fitted halfway to the other photo's colours, and is taken from its own.
        moved = 2 * (gone - piece.stock) + (piece.gain - 1) * (1 - 2 * piece.stock)
        tinted = replace(piece, tint=piece.tint + moved * its_shift)
        _lay(tinted, shores[piece.stock], heights, rows, painted)
    if painted is not target:
        target[...] = painted

    hole = np.zeros(gap.pixels.shape[:2], np.uint8)
    joins = (255 * rows_of(quilt.joins().astype(np.float32), rows)).astype(np.uint8)
    joins = cv2.resize(joins, None, fx=scale, fy=scale)[: target.shape[0], : target.shape[1]]
    hole[gap.box] = cv2.threshold(joins, 127, 255, cv2.THRESH_BINARY)[1]
    yield from fill(gap.pixels, hole, replace(layout, least_scale=max(gap.unit // JOIN_UNIT, 1)), seed)


def _lay(piece: Piece, shore: Shore, heights: Heights, in_quilt: np.ndarray, painted: np.ndarray) -> None:
    """Every stretch and bend is made in one resampling of the photo, since each would soften it."""
    scale, white, (down, across) = shore.scale, host.white_of(painted.dtype), piece.box
    columns = slice(max(across.start, 0), min(across.stop, in_quilt.shape[1]))
    its_columns = slice(columns.start - across.start, columns.stop - across.start)
    own_rows = in_quilt[:, columns] - down.start
    near = (own_rows > -1.5) & (own_rows < len(piece.cover) + 0.5)
    if not near.any():
        return
    rows = slice(*(np.flatnonzero(near.any(1))[[0, -1]] + (0, 1)))
    own_rows, near = own_rows[rows], near[rows]
    cover, tint = (rows_of(plane[:, its_columns], own_rows) for plane in (piece.cover, white * piece.tint))

    old = painted[rows.start * scale : rows.stop * scale, columns.start * scale : columns.stop * scale]

    def enlarged(plane: np.ndarray) -> np.ndarray:
        return cv2.resize(plane, None, fx=scale, fy=scale)[: old.shape[0], : old.shape[1]]

    moved = heights.in_photo(own_rows + piece.offer.rows.start, piece.stock) - np.indices(near.shape, np.float32)[0]
    from_rows = enlarged(scale * moved) + np.arange(len(old), dtype=np.float32)[:, None]
    first, step = piece.offer.columns[its_columns.start], piece.offer.step
    from_columns = (first + 0.5 - step / 2) * scale + (np.arange(old.shape[1]) + 0.5) * step - 0.5
    new = _sampled(shore.pixels, from_rows, from_columns)
    new *= piece.gain
    new += enlarged(tint if painted.shape[2] == 3 else tint[..., 0])
    cover = enlarged(cover * near)
    mixed = np.atleast_3d(cv2.blendLinear(new, old.astype(np.float32), cover, 1 - cover))
    mixed.clip(0, white, out=mixed)
    old[...] = mixed if old.dtype.kind == "f" else np.rint(mixed, out=mixed)


def _sampled(photo: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    top, left = (
        int(np.clip(each.min() - 2, 0, side - 1)) for each, side in zip((rows, columns), photo.shape[:2], strict=True)
    )
    part = photo[top : max(int(rows.max()), top) + 3, left : max(int(columns.max()), left) + 3].astype(np.float32)
    across = np.tile((columns - left).astype(np.float32), (len(rows), 1))
    return cv2.remap(part, across, rows - top, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
