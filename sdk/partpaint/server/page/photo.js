// An open photo and its history. The server decodes it and encodes it, once each, and keeps nothing in between.

import { Extension } from "./edits.js";
import { readArrays, writeArrays } from "./npy.js";
import { height, widened, width } from "./rects.js";
import { paintingMilliseconds } from "./service.js";
import { Version, piece } from "./version.js";

const SUFFIXES = { jpeg: ["jpg", "jpeg", "jpe", "jfif"], tiff: ["tif", "tiff"], heic: ["heic", "heif", "hif"] };
const FORM_BYTES = 10_000; // around the files of an upload

export class Photo {
  #steps; // each is { version }, and after the first also how it was made: { from, edit, seed }
  #index = 0;
  #saved;

  static async open(file, service) {
    const limits = await service.info();
    if (file.size > limits.max_upload_mb * 1e6) {
      throw new Error(`The file is past the server's limit of ${limits.max_upload_mb} MB (--max-upload-mb).`);
    }
    const bytes = new Blob([await file.arrayBuffer()]); // the file itself may be moved before the download
    const [pixels, colourTable] = readArrays(await (await service.post("page/open", { image: bytes })).arrayBuffer());
    return new Photo({ name: file.name, bytes, colourTable, service, limits }, pixels);
  }

  constructor(facts, pixels) {
    Object.assign(this, facts);
    const bounds = { left: 0, top: 0, right: pixels.shape[1], bottom: pixels.shape[0] };
    this.original = this.#saved = new Version(bounds, [piece(bounds, pixels)]);
    this.#steps = [{ version: this.original }];
  }

  get version() {
    return this.#steps[this.#index].version;
  }

  get canUndo() {
    return this.#index > 0;
  }

  get canRedo() {
    return this.#index < this.#steps.length - 1;
  }

  get isSaved() {
    return this.version === this.#saved || this.version === this.original;
  }

  undo() {
    if (this.canUndo) this.#index--;
  }

  redo() {
    if (this.canRedo) this.#index++;
  }

  /** Resolves to the milliseconds of painting, or to nothing if the edit missed the photo. */
  async apply(edit, from = this.version, seed = 0) {
    if (edit instanceof Extension) this.#checkCanvas(widened(from.bounds, edit.sides));
    let milliseconds = 0;
    const version = await edit.apply(from, async (route, fields) => {
      const response = await this.service.post(route, { ...fields, seed });
      milliseconds += paintingMilliseconds(response);
      return readArrays(await response.arrayBuffer())[0];
    });
    if (version === from) return;
    this.#checkUpload(version);
    this.#steps.splice(++this.#index, Infinity, { version, from, edit, seed });
    return milliseconds;
  }

  /** Paints the last edit again, with a seed that it has not had. */
  async vary() {
    const { edit, from } = this.#steps[this.#index];
    if (!edit) return;
    const seeds = this.#steps.filter((step) => step.edit === edit).map((step) => step.seed);
    return this.apply(edit, from, Math.max(...seeds) + 1);
  }

  /** The finished file, in the original's format. */
  async save() {
    const [version, inner] = [this.version, this.original.bounds];
    const { left, top, right, bottom } = version.bounds;
    const fields = {
      image: this.bytes,
      left: -left,
      top: -top,
      right: right - inner.right,
      bottom: bottom - inner.bottom,
    };
    const whole = this.#patchBytes(version) === this.#canvasBytes(version);
    const patches = whole ? [piece(version.bounds, version.crop(version.bounds))] : version.pieces.slice(1);
    if (patches.length) {
      const corners = Uint16Array.from(patches.flatMap(({ rect }) => [rect.top - top, rect.left - left]));
      fields.patches = writeArrays({ shape: [patches.length, 2], values: corners }, ...patches);
    }
    const blob = await (await this.service.post("page/save", fields)).blob();
    this.#saved = version;
    return new File([blob], this.#nameFor(blob.type), { type: blob.type });
  }

  #nameFor(type) {
    const [, stem, suffix = ""] = this.name.match(/^(.*?)(?:\.([^.]*))?$/s);
    const kind = type.match(/\w+$/)[0];
    const suffixes = SUFFIXES[kind] ?? [kind];
    return `${stem}-painted.${suffixes.includes(suffix.toLowerCase()) ? suffix : suffixes[0]}`;
  }

  #canvasBytes({ bounds, pieces: [{ shape, values }] }) {
    return width(bounds) * height(bounds) * shape[2] * values.BYTES_PER_ELEMENT;
  }

  #patchBytes(version) {
    const apart = version.pieces.slice(1).reduce((sum, { values }) => sum + values.byteLength + 132, 0);
    return Math.min(apart, this.#canvasBytes(version));
  }

  // An edit is refused at once if its result could not be downloaded later.
  #checkCanvas(bounds) {
    const [across, down, { max_megapixels: most, longest_side: side }] = [width(bounds), height(bounds), this.limits];
    if (across * down > most * 1e6 || Math.max(across, down) > side) {
      throw new Error(`${across} × ${down} is past the server's limit of ${most} megapixels or ${side} pixels a side.`);
    }
  }

  #checkUpload(version) {
    const most = this.limits.max_upload_mb;
    if (this.bytes.size + this.#patchBytes(version) + FORM_BYTES > most * 1e6) {
      throw new Error(`With this edit, saving would pass the server's upload limit of ${most} MB (--max-upload-mb).`);
    }
  }
}
