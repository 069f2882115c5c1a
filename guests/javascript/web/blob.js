// `Blob` and `File`.
const { TextDecoder, TextEncoder } = require("./encoding");

/** @type {WeakMap<object, Uint8Array<ArrayBuffer>>} */
const contents = new WeakMap();

function bytesOf(part) {
  if (ArrayBuffer.isView(part)) return new Uint8Array(part.buffer, part.byteOffset, part.byteLength);
  if (part instanceof ArrayBuffer) return new Uint8Array(part);
  return contents.get(part) ?? new TextEncoder().encode(`${part}`);
}

class Blob {
  #type;

  constructor(parts = [], options = undefined) {
    if (typeof parts !== "object") throw require("../node/errors").invalidType("sources", "a sequence", parts);
    contents.set(this, new Uint8Array(Buffer.concat(Array.from(parts, bytesOf))));
    this.#type = `${options?.type ?? ""}`.toLowerCase().replace(/.*[^ -~].*/s, "");
  }

  get size() {
    return contents.get(this).length;
  }

  get type() {
    return this.#type;
  }

  get [Symbol.toStringTag]() {
    return this instanceof File ? "File" : "Blob";
  }

  slice(start, end, type) {
    return new Blob([contents.get(this).subarray(start, end)], { type });
  }

  async bytes() {
    return contents.get(this).slice();
  }

  async arrayBuffer() {
    return contents.get(this).slice().buffer;
  }

  async text() {
    return new TextDecoder().decode(contents.get(this));
  }

  stream() {
    const bytes = contents.get(this).slice();
    const start = (controller) => {
      if (bytes.length > 0) controller.enqueue(bytes);
      controller.close();
    };
    return new ReadableStream({ type: "bytes", start });
  }
}

class File extends Blob {
  #name;
  #lastModified;

  constructor(parts, name, options) {
    super(parts, options);
    this.#name = `${name}`;
    this.#lastModified = Number(options?.lastModified ?? Date.now());
  }

  get name() {
    return this.#name;
  }

  get lastModified() {
    return this.#lastModified;
  }
}

module.exports = { Blob, File };
