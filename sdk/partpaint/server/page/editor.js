// The editor's state, the actions on it, and the drawing of it.

import { Brush } from "./brush.js";
import { Edges } from "./edges.js";
import { Extension, Stroke } from "./edits.js";
import { Photo } from "./photo.js";
import { height, sidesForAspect, widened, width } from "./rects.js";
import { Tiles } from "./tiles.js";
import { View } from "./view.js";

export const $ = (id) => document.getElementById(id);

const dimensions = (rect) => `${width(rect)} × ${height(rect)}`;

export class Editor {
  photo = null;
  #comparing = false;
  #tiles;
  #pending = []; // edits that are shown while they wait to be painted
  #queue = Promise.resolve();
  #queued = 0;
  #frameWanted = false;
  #shown = []; // what the picture's canvas holds

  constructor(service) {
    const onChange = () => this.refresh();
    this.service = service;
    this.view = new View($("stage"), onChange);
    this.brush = new Brush($("strokes"), this.view, {
      diameter: () => $("brush").valueAsNumber,
      onChange,
      onStroke: (stroke) => this.#edit(stroke),
    });
    this.edges = new Edges($("frame"), this.view, {
      bounds: () => this.#expectedBounds(),
      onChange,
      onExtend: (sides) => this.#edit(new Extension(sides)),
    });
    new ResizeObserver(onChange).observe($("stage"));
    this.#do(async () => ($("backend").textContent = (await service.info()).backend));
  }

  open(file) {
    this.#do(async () => {
      if (this.photo && !this.photo.isSaved && !confirm("Your edits are not downloaded. Open another photo?")) return;
      $("timing").textContent = "Opening…";
      this.photo = await Photo.open(file, this.service).finally(() => ($("timing").textContent = ""));
      this.#tiles = new Tiles(this.photo.colourTable);
      this.view.fitted = true;
      $("name").textContent = file.name;
      $("backend").textContent = this.photo.limits.backend;
      $("timing").textContent = "Brush over something, or drag an edge";
      document.body.classList.add("has-photo");
      $("strokes").focus({ focusVisible: false });
    });
  }

  undo() {
    this.#do(() => this.photo.undo());
  }

  redo() {
    this.#do(() => this.photo.redo());
  }

  vary() {
    this.#do(() => this.#timed(() => this.photo.vary()));
  }

  extendTo(ratio) {
    this.#edit(new Extension(sidesForAspect(this.#expectedBounds(), ratio)));
  }

  download() {
    this.#do(async () => {
      const file = await this.photo.save();
      const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: file.name });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    });
  }

  compare(held) {
    this.#comparing = held;
    this.refresh();
  }

  fit() {
    this.view.fitted = true;
    this.refresh();
  }

  showActualSize() {
    this.view.zoomBy(1 / (this.view.zoom * devicePixelRatio));
  }

  cancel() {
    this.brush.cancel();
    this.edges.cancel();
    $("error").hidden = true;
    this.refresh();
  }

  refresh() {
    if (this.#frameWanted) return;
    this.#frameWanted = true;
    requestAnimationFrame(() => {
      this.#frameWanted = false;
      if (this.photo) this.#draw();
      document.body.classList.toggle("busy", this.#queued > 0);
    });
  }

  /** Actions run in the order in which they were asked for, so nobody has to wait between strokes. */
  #do(action) {
    this.#queued++;
    $("error").hidden = true;
    document.body.classList.add("busy");
    this.#queue = this.#queue
      .then(action)
      .catch((error) => Object.assign($("error"), { textContent: error.message, hidden: false }))
      .finally(() => (this.#queued--, this.refresh()));
  }

  #edit(edit) {
    const photo = this.photo; // another may be opening
    this.#pending.push(edit);
    this.refresh();
    this.#do(() => this.#timed(() => photo.apply(edit)).finally(() => this.#pending.shift()));
  }

  async #timed(paint) {
    const start = performance.now();
    const [painting, all] = [await paint(), performance.now() - start].map((milliseconds) => milliseconds?.toFixed());
    if (painting) $("timing").textContent = `Painted in ${painting} ms · ${all} ms in all`;
  }

  #expectedBounds() {
    return this.#pending.reduce((bounds, edit) => widened(bounds, edit.sides ?? {}), this.photo.version.bounds);
  }

  #draw() {
    const { photo, view, brush, edges } = this;
    const [version, frame] = [
      this.#comparing ? photo.original : photo.version,
      widened(this.#expectedBounds(), edges.sides ?? {}),
    ];
    if (view.fitted && !edges.isDragging && !brush.stroke) view.fit(frame);

    const shown = [version, view.zoom, view.origin.x, view.origin.y, view.size.x, view.size.y, devicePixelRatio];
    if (shown.some((value, index) => value !== this.#shown[index]))
      view.drawPicture($("picture"), this.#tiles, version);
    this.#shown = shown;
    view.drawStrokes(
      $("strokes"),
      [...this.#pending, brush.stroke].filter((edit) => edit instanceof Stroke),
    );
    view.place($("backdrop"), version.bounds);
    view.place($("extension"), frame);
    view.place($("frame"), frame);

    $("ring").hidden = !brush.cursor;
    if (brush.cursor) {
      const diameter = `${brush.stroke ? 2 * brush.stroke.radius * view.zoom : brush.diameter()}px`;
      Object.assign($("ring").style, {
        left: `${brush.cursor.x}px`,
        top: `${brush.cursor.y}px`,
        width: diameter,
        height: diameter,
      });
    }
    const badge = this.#comparing ? "Original" : edges.sides && dimensions(frame);
    Object.assign($("badge"), { textContent: badge, hidden: !badge });
    document.body.classList.toggle("comparing", this.#comparing);
    document.body.classList.toggle("grabbing", brush.grabbing);
    $("size").textContent = dimensions(photo.version.bounds);
    $("fit").textContent = `${Math.round(100 * view.zoom * devicePixelRatio)}%`;
    for (const id of ["undo", "vary", "compare"]) $(id).disabled = !photo.canUndo && !this.#pending.length;
    $("redo").disabled = !photo.canRedo;
  }
}
