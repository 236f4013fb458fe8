// One state of the photo: the original with patches over it, at the file's own depth and in its own colours.
// Versions never change, and share their pieces, so undo costs only the patches.

import { height, isEmpty, overlap, width } from "./rects.js";

let pieceCount = 0;

/** Pixels, [height, width, channels], that lie at `rect`. */
export const piece = (rect, { shape, values }) => ({ id: pieceCount++, rect, shape, values });

/** Lays the pieces over each other, in order, within `rect`. */
export function compose(pieces, rect) {
  const channels = pieces[0].shape[2];
  const values = new pieces[0].values.constructor(width(rect) * height(rect) * channels);
  for (const from of pieces) {
    const shared = overlap(from.rect, rect);
    if (isEmpty(shared)) continue;
    const offset = (within, y) => ((y - within.top) * width(within) + shared.left - within.left) * channels;
    for (let y = shared.top; y < shared.bottom; y++) {
      const start = offset(from.rect, y);
      values.set(from.values.subarray(start, start + width(shared) * channels), offset(rect, y));
    }
  }
  return { shape: [height(rect), width(rect), channels], values };
}

export class Version {
  constructor(bounds, pieces) {
    this.bounds = bounds;
    this.pieces = pieces;
  }

  crop(rect) {
    return compose(this.pieces, rect);
  }

  with(patch, bounds = this.bounds) {
    return new Version(bounds, [...this.pieces, patch]);
  }

  /** Equal for two versions only if their pixels in `rect` are: a piece always has the same pieces under it. */
  keyOf(rect) {
    return this.pieces.findLast((each) => !isEmpty(overlap(each.rect, rect))).id;
  }
}
