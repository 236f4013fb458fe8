// What the mouse, fingers and keys do on the photo: brushing, moving and zooming.

import { Stroke } from "./edits.js";

export const ARROWS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};
const KEY_STEP = 16;
const FINE_KEY_STEP = 2;

export class Brush {
  stroke = null; // while one is being drawn
  cursor = null; // a stage point, while the brush is to be shown
  grabbing = false; // while Space is held
  #pointers = new Map();

  constructor(surface, view, { diameter, onChange, onStroke }) {
    Object.assign(this, { surface, view, diameter, onChange, onStroke });
    const on = (name, handle, options) =>
      surface.addEventListener(name, (event) => (handle.call(this, event), onChange()), options);
    on("pointerdown", this.#press);
    on("pointermove", this.#move);
    on("pointerup", this.#release);
    on("pointercancel", (event) => (this.cancel(), this.#release(event)));
    on("pointerleave", () => this.stroke || (this.cursor = null));
    on("wheel", this.#wheel, { passive: false });
    on("keydown", this.#key);
    on("focus", () => surface.matches(":focus-visible") && (this.cursor ??= view.centre));
    on("blur", () => (this.cancel(), (this.cursor = null)));
    on("contextmenu", (event) => event.preventDefault());
  }

  cancel() {
    this.stroke = null;
  }

  #begin() {
    this.stroke = new Stroke(this.view.toPhoto(this.cursor), this.diameter() / 2 / this.view.zoom);
  }

  #finish() {
    if (this.stroke) this.onStroke(this.stroke);
    this.stroke = null;
  }

  #press(event) {
    this.surface.setPointerCapture(event.pointerId);
    this.cursor = this.view.pointOf(event);
    this.#pointers.set(event.pointerId, this.cursor);
    if (this.#pointers.size === 1 && event.button === 0 && !this.grabbing) this.#begin();
    else this.cancel(); // a second finger makes it a pinch
  }

  #move(event) {
    const point = this.view.pointOf(event);
    if (!this.#pointers.has(event.pointerId)) {
      if (!this.stroke) this.cursor = point;
    } else if (this.stroke) {
      const events = event.getCoalescedEvents?.() ?? []; // only pages on localhost or HTTPS have it
      for (const each of [...events, event]) this.stroke.points.push(this.view.toPhoto(this.view.pointOf(each)));
      this.cursor = point;
    } else {
      const before = this.#grip();
      this.#pointers.set(event.pointerId, point);
      const after = this.#grip();
      this.view.moveBy(after.x - before.x, after.y - before.y);
      if (before.spread && after.spread) this.view.zoomBy(after.spread / before.spread, after);
      this.cursor = null;
    }
    if (this.stroke && this.#pointers.has(event.pointerId)) this.#pointers.set(event.pointerId, point);
  }

  #release(event) {
    if (this.#pointers.delete(event.pointerId)) this.#finish();
    if (event.pointerType === "touch") this.cursor = null;
  }

  /** The middle of the first two pointers, and how far apart they are. */
  #grip() {
    const [a, b = a] = this.#pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
  }

  #wheel(event) {
    event.preventDefault();
    // A trackpad's pinch comes as small steps with Ctrl; some wheels count lines.
    const amount = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
    this.view.zoomBy(Math.exp(-Math.max(-150, Math.min(amount, 150)) / 500), this.view.pointOf(event));
  }

  #key(event) {
    const direction = ARROWS[event.key];
    if ((!direction && event.key !== "Enter") || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.cursor ??= this.view.centre;
    if (direction) this.#step(direction, event.shiftKey ? FINE_KEY_STEP : KEY_STEP);
    else if (event.repeat) return;
    else if (this.stroke) this.#finish();
    else this.#begin();
  }

  /** At the stage's edge, the photo moves under the brush. */
  #step(direction, length) {
    const [wanted, inside] = [{}, {}];
    for (const axis of ["x", "y"]) {
      wanted[axis] = this.cursor[axis] + direction[axis] * length;
      inside[axis] = Math.max(KEY_STEP, Math.min(wanted[axis], this.view.size[axis] - KEY_STEP));
    }
    if (inside.x !== wanted.x || inside.y !== wanted.y) this.view.moveBy(inside.x - wanted.x, inside.y - wanted.y);
    this.cursor = inside;
    this.stroke?.points.push(this.view.toPhoto(inside));
  }
}
