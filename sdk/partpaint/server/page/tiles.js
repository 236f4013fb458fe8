// Turns a version's pixels into small canvases for the screen. No canvas has the photo's size, which phones refuse.

import { height, overlap, width } from "./rects.js";

const SIDE = 256;
const SAMPLES = 4; // at most so many along each side of a reduced pixel
const WHITE = { 1: 255, 2: 65535, 4: 1 }; // by bytes per value

export class Tiles {
  #kept = new Map(); // least recently used first

  constructor(colourTable) {
    this.colourTable = colourTable;
  }

  /** The { rect, canvas } that cover `visible`, for so many screen pixels to one of the photo's. */
  covering(version, visible, scale) {
    const factor = 2 ** Math.max(0, Math.floor(-Math.log2(scale)));
    const [span, area, tiles] = [SIDE * factor, overlap(visible, version.bounds), []];
    for (let top = Math.floor(area.top / span) * span; top < area.bottom; top += span) {
      for (let left = Math.floor(area.left / span) * span; left < area.right; left += span) {
        const rect = overlap({ left, top, right: left + span, bottom: top + span }, version.bounds);
        if (width(rect) <= 0 || height(rect) <= 0) continue;
        const key = [factor, ...Object.values(rect), version.keyOf(rect)].join();
        const canvas = this.#kept.get(key) ?? this.#render(version.crop(rect), factor);
        this.#kept.delete(key);
        this.#kept.set(key, canvas);
        tiles.push({ rect, canvas });
      }
    }
    for (const key of this.#kept.keys()) {
      if (this.#kept.size <= 2 * tiles.length + 256) break;
      this.#kept.delete(key);
    }
    return tiles;
  }

  #render(pixels, factor) {
    const image = reduced(pixels, factor);
    if (this.colourTable) toSrgb(image.data, this.colourTable);
    const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }
}

/** The mean of each square of `factor` pixels, as 8-bit RGBA. */
function reduced({ shape: [rows, columns, channels], values }, factor) {
  const image = new ImageData(Math.ceil(columns / factor), Math.ceil(rows / factor));
  const [data, white, step] = [image.data, WHITE[values.BYTES_PER_ELEMENT], Math.max(1, factor / SAMPLES)];
  const [colour, hasAlpha] = [channels > 2 ? 1 : 0, channels % 2 === 0];
  for (let top = 0, out = 0; top < rows; top += factor) {
    for (let left = 0; left < columns; left += factor, out += 4) {
      const bottom = Math.min(top + factor, rows),
        right = Math.min(left + factor, columns);
      let red = 0,
        green = 0,
        blue = 0,
        weights = 0,
        count = 0;
      for (let y = top; y < bottom; y += step) {
        for (let x = left; x < right; x += step, count++) {
          const at = (y * columns + x) * channels;
          const weight = hasAlpha ? values[at + channels - 1] / white : 1;
          red += weight * values[at];
          green += weight * values[at + colour];
          blue += weight * values[at + 2 * colour];
          weights += weight;
        }
      }
      const gain = 255 / (white * weights);
      data[out] = red * gain;
      data[out + 1] = green * gain;
      data[out + 2] = blue * gain;
      data[out + 3] = (255 * weights) / count;
    }
  }
  return image;
}

/** Looks each colour up in the server's table for the file's profile, and adds the slope along each channel. */
function toSrgb(data, { shape: [levels], values: table }) {
  const [spacing, perRed, perGreen] = [255 / (levels - 1), 3 * levels * levels, 3 * levels];
  const cell = Uint8Array.from({ length: 256 }, (_, value) => Math.min(Math.floor(value / spacing), levels - 2));
  const share = Float32Array.from(cell, (index, value) => value / spacing - index);
  for (let at = 0; at < data.length; at += 4) {
    const red = data[at],
      green = data[at + 1],
      blue = data[at + 2];
    for (let channel = 0; channel < 3; channel++) {
      const corner = cell[red] * perRed + cell[green] * perGreen + cell[blue] * 3 + channel;
      const base = table[corner];
      data[at + channel] =
        base +
        share[red] * (table[corner + perRed] - base) +
        share[green] * (table[corner + perGreen] - base) +
        share[blue] * (table[corner + 3] - base);
    }
  }
}
