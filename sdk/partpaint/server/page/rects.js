// Rectangles in the photo's own pixels. The original's corner stays at 0, 0, so an extended canvas starts below zero.

export const width = (rect) => rect.right - rect.left;
export const height = (rect) => rect.bottom - rect.top;
export const isEmpty = (rect) => width(rect) <= 0 || height(rect) <= 0;

export const SIDES = {
  left: { axis: "x", outward: -1, opposite: "right" },
  right: { axis: "x", outward: 1, opposite: "left" },
  top: { axis: "y", outward: -1, opposite: "bottom" },
  bottom: { axis: "y", outward: 1, opposite: "top" },
};

export function overlap(a, b) {
  return {
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  };
}

export function widened(rect, { left = 0, top = 0, right = 0, bottom = 0 }) {
  return { left: rect.left - left, top: rect.top - top, right: rect.right + right, bottom: rect.bottom + bottom };
}

export const padded = (rect, margin) => widened(rect, { left: margin, top: margin, right: margin, bottom: margin });

/** How far to extend each side, evenly, to reach this width over height. */
export function sidesForAspect(rect, ratio) {
  const wider = Math.round(height(rect) * ratio) - width(rect);
  const taller = Math.round(width(rect) / ratio) - height(rect);
  if (!wider || !taller) return {};
  if (wider > 0) return { left: wider >> 1, right: wider - (wider >> 1) };
  return { top: taller >> 1, bottom: taller - (taller >> 1) };
}
