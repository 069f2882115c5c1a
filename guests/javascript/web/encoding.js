// `TextEncoder` and `TextDecoder`, for UTF-8.
const { lack } = require("../lacks");
const { invalidType, nodeError } = require("../node/errors");

const [TAIL, TWO, THREE, FOUR] = [
  "[\\x80-\\xbf]",
  "[\\xc2-\\xdf]",
  "(?:\\xe0[\\xa0-\\xbf]|[\\xe1-\\xec\\xee\\xef][\\x80-\\xbf]|\\xed[\\x80-\\x9f])",
  "(?:\\xf0[\\x90-\\xbf]|[\\xf1-\\xf3][\\x80-\\xbf]|\\xf4[\\x80-\\x8f])",
];
/** These match bytes, each written as one character. */
const STARTED = `${FOUR}${TAIL}?|${THREE}|[\\xc2-\\xf4]`;
const SEQUENCE = new RegExp(`(${TWO}${TAIL}|${THREE}${TAIL}|${FOUR}${TAIL}{2})|${STARTED}|[\\x80-\\xff]`, "g");
const UNFINISHED = new RegExp(`(?:${STARTED})$`);
const CHUNK = 8192;

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    const binary = unescape(encodeURIComponent(/** @type {any} */ (`${text}`).toWellFormed()));
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at += 1) bytes[at] = binary.charCodeAt(at);
    return bytes;
  }

  encodeInto(text, target) {
    const count = { read: 0, written: 0 };
    for (const character of text) {
      const bytes = this.encode(character);
      if (count.written + bytes.length > target.length) break;
      target.set(bytes, count.written);
      count.read += character.length;
      count.written += bytes.length;
    }
    return count;
  }
}

function binaryOf(data) {
  const isView = ArrayBuffer.isView(data);
  if (!isView && !(data instanceof ArrayBuffer))
    throw invalidType("input", "an instance of ArrayBuffer or ArrayBufferView", data);
  const bytes = isView ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);
  let binary = "";
  for (let at = 0; at < bytes.length; at += CHUNK)
    binary += String.fromCharCode.apply(null, bytes.subarray(at, at + CHUNK));
  return binary;
}

class TextDecoder {
  #held = "";
  #hasStarted = false;

  constructor(label = "utf-8", options = undefined) {
    if (!/^utf-?8$/i.test(label)) throw lack(`decoding ${label}`);
    const settings = { encoding: "utf-8", fatal: Boolean(options?.fatal), ignoreBOM: Boolean(options?.ignoreBOM) };
    for (const [name, value] of Object.entries(settings)) Object.defineProperty(this, name, { value });
  }

  decode(data = new Uint8Array(), { stream = false } = {}) {
    const binary = this.#held + binaryOf(data);
    this.#held = (stream && binary.slice(-3).match(UNFINISHED)?.[0]) || "";
    const text = binary.slice(0, binary.length - this.#held.length).replace(SEQUENCE, (_, valid) => {
      if (valid) return decodeURIComponent(escape(valid));
      if (!this["fatal"]) return "\uFFFD";
      throw nodeError(
        TypeError,
        "ERR_ENCODING_INVALID_ENCODED_DATA",
        "The encoded data was not valid for encoding utf-8",
      );
    });
    const keepsMark = this.#hasStarted || this["ignoreBOM"];
    this.#hasStarted = stream && (this.#hasStarted || text !== "");
    return keepsMark ? text : text.replace(/^\uFEFF/, "");
  }
}

/** The two ends of a stream that converts each chunk. `convert` is called once more at the end, with nothing. */
function converting(convert) {
  const send = (controller, result) => void (result.length > 0 && controller.enqueue(result));
  const { readable, writable } = new TransformStream({
    transform: (chunk, controller) => send(controller, convert(chunk, true)),
    flush: (controller) => send(controller, convert(undefined, false)),
  });
  return { readable, writable, encoding: "utf-8" };
}

class TextEncoderStream {
  constructor() {
    Object.assign(
      this,
      converting((text) => new TextEncoder().encode(text)),
    );
  }
}

class TextDecoderStream {
  constructor(label, options) {
    const decoder = new TextDecoder(label, options);
    Object.assign(
      this,
      converting((bytes, stream) => decoder.decode(bytes, { stream })),
    );
  }
}

module.exports = { TextDecoder, TextDecoderStream, TextEncoder, TextEncoderStream };
