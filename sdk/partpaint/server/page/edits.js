// The two edits. Each sends only the part of the photo that the painter looks at.
// `apply(version, paint)` resolves to the next version; `paint(route, fields)` resolves to the painted pixels.

import { writeArrays } from "./npy.js";
import { SIDES, height, isEmpty, overlap, padded, widened, width } from "./rects.js";
import { compose, piece } from "./version.js";

// The painter reduces a hole until it is about this thick, and looks at most this far around it.
const THICKNESS = 144;
const CONTEXT = 128;

const contextFor = (thickness) => CONTEXT * Math.ceil(thickness / THICKNESS);

export class Stroke {
  constructor(start, radius) {
    this.points = [start];
    this.radius = Math.max(radius, 1);
  }

  /** The part of `bounds` that the stroke may touch. */
  within(bounds) {
    const most = (pick, axis) => this.points.map((point) => point[axis]).reduce((a, b) => pick(a, b));
    const around = {
      left: Math.floor(most(Math.min, "x") - this.radius),
      top: Math.floor(most(Math.min, "y") - this.radius),
      right: Math.ceil(most(Math.max, "x") + this.radius),
      bottom: Math.ceil(most(Math.max, "y") + this.radius),
    };
    return overlap(around, bounds);
  }

  async apply(version, paint) {
    const target = this.within(version.bounds);
    if (isEmpty(target)) return version;
    const seen = overlap(padded(target, contextFor(Math.min(width(target), height(target)))), version.bounds);
    const mask = this.#mask(seen);
    if (!mask.values.includes(255)) return version;
    if (!mask.values.includes(0)) throw new Error("That covers the whole photo, so nothing is left to paint from.");
    const painted = await paint("v1/inpaint", { image: writeArrays(version.crop(seen)), mask: writeArrays(mask) });
    return version.with(piece(target, compose([piece(seen, painted)], target)));
  }

  /** Drawn by hand, since browsers that resist fingerprinting spoil what is read back from a canvas. */
  #mask(rect) {
    const [columns, rows, radius] = [width(rect), height(rect), this.radius];
    const values = new Uint8Array(columns * rows);
    const stamp = (x, y) => {
      for (let row = Math.max(0, Math.round(y - radius)); row < Math.min(rows, Math.round(y + radius)); row++) {
        const half = Math.sqrt(Math.max(0, radius ** 2 - (row + 0.5 - y) ** 2));
        const [from, to] = [x - half, x + half].map((end) => Math.max(0, Math.min(columns, Math.round(end))));
        values.fill(255, row * columns + from, row * columns + to);
      }
    };
    this.points.forEach((to, index) => {
      const from = this.points[Math.max(index - 1, 0)];
      const steps = Math.max(1, Math.ceil((8 * Math.hypot(to.x - from.x, to.y - from.y)) / radius));
      for (let step = 1; step <= steps; step++) {
        const share = step / steps;
        stamp(from.x + share * (to.x - from.x) - rect.left, from.y + share * (to.y - from.y) - rect.top);
      }
    });
    return { shape: [rows, columns], values };
  }
}

export class Extension {
  /** `sides` holds the pixels to add at any of left, right, top and bottom. */
  constructor(sides) {
    this.sides = sides;
  }

  async apply(version, paint) {
    for (const [side, amount] of Object.entries(this.sides).filter(([, amount]) => amount > 0)) {
      const [{ opposite, outward }, before] = [SIDES[side], version.bounds];
      const bounds = widened(before, { [side]: amount });
      const seen = overlap(before, { ...before, [opposite]: before[side] - outward * (3 * amount + 2 * CONTEXT) });
      const painted = await paint("v1/outpaint", { image: writeArrays(version.crop(seen)), [side]: amount });
      const target = { ...bounds, [opposite]: before[side] };
      version = version.with(
        piece(target, compose([piece(widened(seen, { [side]: amount }), painted)], target)),
        bounds,
      );
    }
    return version;
  }
}
