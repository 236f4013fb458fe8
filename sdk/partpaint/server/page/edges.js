// The handles that extend the canvas, by dragging or by keys.

import { ARROWS } from "./brush.js";
import { SIDES, height, width } from "./rects.js";

const BRINK = 16; // a handle dragged this near the stage's edge zooms out, to make room
const SHRINK_PER_SECOND = 0.75;
const KEY_SHARE = 0.02; // of the canvas, for each press

export class Edges {
  sides = null; // { [side]: pixels }, while an edge is pulled out
  #drag = null;

  constructor(frame, view, { bounds, onChange, onExtend }) {
    Object.assign(this, { view, bounds, onChange, onExtend });
    for (const handle of frame.children) {
      const on = (name, handler) =>
        handle.addEventListener(name, (event) => (handler.call(this, event, handle.dataset.side), onChange()));
      on("pointerdown", this.#press);
      on("pointermove", (event) => this.#drag && this.#follow(view.pointOf(event)));
      on("pointerup", this.#finish);
      on("pointercancel", this.cancel);
      on("keydown", this.#key);
      on("blur", () => this.#drag || this.cancel());
    }
  }

  get isDragging() {
    return Boolean(this.#drag);
  }

  cancel() {
    this.sides = this.#drag = null;
  }

  #finish() {
    if (this.sides && Object.values(this.sides).some(Boolean)) this.onExtend(this.sides);
    this.cancel();
  }

  #press(event, side) {
    if (event.button !== 0) return;
    event.target.setPointerCapture(event.pointerId);
    const [{ axis }, point] = [SIDES[side], this.view.pointOf(event)];
    const edge = this.view.toStage({ x: this.bounds()[side], y: this.bounds()[side] })[axis];
    this.#drag = { side, point, offset: point[axis] - edge, fitted: this.view.fitted };
    this.#makeRoom(this.#drag, performance.now());
  }

  #follow(point) {
    const { side, offset } = Object.assign(this.#drag, { point });
    const { axis, outward } = SIDES[side];
    const edge = this.view.toPhoto({ ...point, [axis]: point[axis] - offset })[axis];
    this.sides = { [side]: Math.max(0, Math.round(outward * (edge - this.bounds()[side]))) };
  }

  #makeRoom(drag, then) {
    requestAnimationFrame((now) => {
      if (this.#drag !== drag) return;
      const { axis, outward, opposite } = SIDES[drag.side];
      const room = outward > 0 ? this.view.size[axis] - drag.point[axis] : drag.point[axis];
      if (room < BRINK && this.sides?.[drag.side]) {
        const far = this.view.toStage({ x: this.bounds()[opposite], y: this.bounds()[opposite] })[axis];
        const about = { ...this.view.centre, [axis]: Math.max(0, Math.min(far, this.view.size[axis])) };
        this.view.zoomBy(SHRINK_PER_SECOND ** (Math.min(now - then, 100) / 1000), about);
        this.view.fitted = drag.fitted;
        this.#follow(drag.point);
      }
      this.#makeRoom(drag, now);
    });
  }

  #key(event, side) {
    if (event.key === "Enter" || event.key === " ") return this.#finish();
    const { axis, outward } = SIDES[side];
    if (!ARROWS[event.key]?.[axis]) return;
    event.preventDefault();
    const step = event.shiftKey ? 1 : Math.ceil(KEY_SHARE * (axis === "x" ? width : height)(this.bounds()));
    this.sides = { [side]: Math.max(0, (this.sides?.[side] ?? 0) + outward * ARROWS[event.key][axis] * step) };
  }
}
