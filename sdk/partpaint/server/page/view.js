// Where the photo lies on the stage, and the drawing of it. Stage points are CSS pixels from the stage's corner.

import { height, width } from "./rects.js";

const MOST_ZOOM = 32;
const STROKE_COLOUR = "#ff5a36";

export class View {
  zoom = 1;
  origin = { x: 0, y: 0 }; // the stage point of the photo's 0, 0
  fitted = true; // until the user zooms or moves it

  constructor(stage, onChange) {
    this.stage = stage;
    this.onChange = onChange;
  }

  get size() {
    return { x: this.stage.clientWidth, y: this.stage.clientHeight };
  }

  get centre() {
    return { x: this.size.x / 2, y: this.size.y / 2 };
  }

  pointOf(event) {
    const corner = this.stage.getBoundingClientRect();
    return { x: event.clientX - corner.left, y: event.clientY - corner.top };
  }

  toPhoto({ x, y }) {
    return { x: (x - this.origin.x) / this.zoom, y: (y - this.origin.y) / this.zoom };
  }

  toStage({ x, y }) {
    return { x: x * this.zoom + this.origin.x, y: y * this.zoom + this.origin.y };
  }

  /** Centres `bounds`, with room around it for the handles. */
  fit(bounds) {
    const room = (side) => Math.max(side - 2 * Math.max(30, 0.06 * side), 1);
    this.zoom = Math.min(room(this.size.x) / width(bounds), room(this.size.y) / height(bounds), MOST_ZOOM);
    this.leastZoom = Math.min(this.zoom / 8, 1 / devicePixelRatio);
    this.origin = {
      x: this.centre.x - (this.zoom * (bounds.left + bounds.right)) / 2,
      y: this.centre.y - (this.zoom * (bounds.top + bounds.bottom)) / 2,
    };
  }

  zoomBy(factor, about = this.centre) {
    const fixed = this.toPhoto(about);
    this.zoom = Math.max(this.leastZoom, Math.min(this.zoom * factor, MOST_ZOOM));
    const moved = this.toStage(fixed);
    this.moveBy(about.x - moved.x, about.y - moved.y);
  }

  moveBy(x, y) {
    this.origin = { x: this.origin.x + x, y: this.origin.y + y };
    this.fitted = false;
    this.onChange();
  }

  /** Lays an element over a rectangle of the photo. */
  place(element, rect) {
    const { x, y } = this.toStage({ x: rect.left, y: rect.top });
    const box = { left: x, top: y, width: width(rect) * this.zoom, height: height(rect) * this.zoom };
    for (const [name, pixels] of Object.entries(box)) element.style[name] = `${pixels}px`;
  }

  drawPicture(canvas, tiles, version) {
    const [context, scale] = [this.#cleared(canvas), this.zoom * devicePixelRatio];
    const [first, last] = [this.toPhoto({ x: 0, y: 0 }), this.toPhoto(this.size)];
    const visible = { left: first.x, top: first.y, right: last.x, bottom: last.y };
    // On whole screen pixels, or hairlines would show between the tiles.
    const snapped = (x, y) => Object.values(this.toStage({ x, y })).map((at) => Math.round(at * devicePixelRatio));
    context.imageSmoothingEnabled = scale < 4;
    for (const { rect, canvas: tile } of tiles.covering(version, visible, scale)) {
      const [[left, top], [right, bottom]] = [snapped(rect.left, rect.top), snapped(rect.right, rect.bottom)];
      context.drawImage(tile, left, top, right - left, bottom - top);
    }
  }

  drawStrokes(canvas, strokes) {
    const [context, scale] = [this.#cleared(canvas), this.zoom * devicePixelRatio];
    context.setTransform(scale, 0, 0, scale, this.origin.x * devicePixelRatio, this.origin.y * devicePixelRatio);
    Object.assign(context, { lineCap: "round", lineJoin: "round", strokeStyle: STROKE_COLOUR });
    for (const { points, radius } of strokes) {
      context.lineWidth = 2 * radius;
      context.beginPath();
      context.moveTo(points[0].x + 0.01, points[0].y); // a line of no length is not drawn
      for (const { x, y } of points) context.lineTo(x, y);
      context.stroke();
    }
  }

  #cleared(canvas) {
    const [across, down] = Object.values(this.size).map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    const context = canvas.getContext("2d");
    context.resetTransform();
    context.clearRect(0, 0, across, down);
    return context;
  }
}
