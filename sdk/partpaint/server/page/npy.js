// NumPy's .npy format, in which pixels travel exactly. An array is { shape, values }.

const TYPES = { "|u1": Uint8Array, "|b1": Uint8Array, "<u2": Uint16Array, "<f4": Float32Array };
const MAGIC = [0x93, 0x4e, 0x55, 0x4d, 0x50, 0x59, 1, 0];

/** The arrays that follow each other in a buffer. */
export function readArrays(buffer) {
  const arrays = [];
  for (let at = 0; at < buffer.byteLength;) {
    const length = new DataView(buffer).getUint16(at + 8, true);
    const header = new TextDecoder().decode(new Uint8Array(buffer, at + 10, length));
    const Type = TYPES[header.match(/'descr': '(.*?)'/)[1]];
    const shape = header
      .match(/\((.*)\)/)[1]
      .match(/\d+/g)
      .map(Number);
    const values = new Type(
      buffer,
      at + 10 + length,
      shape.reduce((count, side) => count * side),
    );
    arrays.push({ shape, values });
    at = values.byteOffset + values.byteLength;
  }
  return arrays;
}

export function writeArrays(...arrays) {
  const parts = arrays.flatMap(({ shape, values }) => {
    const type = Object.keys(TYPES).find((name) => values instanceof TYPES[name]);
    const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape.join(", ")})}`.padEnd(117) + "\n";
    return [Uint8Array.of(...MAGIC, header.length, 0), header, values];
  });
  return new Blob(parts);
}
