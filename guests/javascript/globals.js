// The globals that Node has and the engine does not.
const host = require("./host");
const { builtin } = require("./builtins");
const { lack } = require("./lacks");

const ABSENT =
  "AbortController AbortSignal Blob Event EventTarget FormData Headers Intl ReadableStream " +
  "Request Response URLSearchParams WebAssembly WebSocket crypto fetch";

/** Enough for `new URL("./data.json", import.meta.url)`. */
class FileUrl {
  constructor(url, base = url) {
    const [text, from] = [String(url), String(base)];
    if (!from.startsWith("file://") || /^(?!file:)\w+:/.test(text)) throw lack("`URL`, except for files");
    const parent = from.slice("file://".length).replace(/[^/]*$/, "");
    const path = builtin("path").resolve(parent, text.replace(/^file:\/\//, ""));
    this.protocol = "file:";
    this.pathname = /(^|\/)\.{0,2}$/.test(text) ? `${path}/` : path;
    this.href = `file://${this.pathname}`;
  }

  toString() {
    return this.href;
  }
}

function clone(value, seen = new Map()) {
  if (typeof value === "function" || typeof value === "symbol") {
    throw Object.assign(new Error(`${String(value)} could not be cloned`), { name: "DataCloneError" });
  }
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof Error) return value.constructor(value.message);
  if (value instanceof ArrayBuffer || value.BYTES_PER_ELEMENT) return value.slice(0);
  const Kind = [Array, Map, Set].find((kind) => value instanceof kind) ?? Object;
  const copy = Reflect.construct(Kind, []);
  seen.set(value, copy);
  if (copy instanceof Map) value.forEach((item, key) => copy.set(clone(key, seen), clone(item, seen)));
  if (copy instanceof Set) value.forEach((item) => copy.add(clone(item, seen)));
  for (const [key, item] of Object.entries(value)) copy[key] = clone(item, seen);
  return copy;
}

/** The engine seeds `Math.random` from the clock, which is the same under every seed. */
function seeded(seed) {
  let state = BigInt(seed);
  const next = () => (state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n));
  next();
  return () => Number(next() >> 11n) / 2 ** 53;
}

function install(seed) {
  const print = (...values) => void host("log", `${require("./inspect").format(...values)}\n`);
  const methods = ["log", "info", "warn", "error", "debug", "trace", "dir", "table"];
  Object.assign(globalThis, require("./loop").timers, {
    global: globalThis,
    console: Object.fromEntries(methods.map((name) => [name, print])),
    process: require("./process").process,
    structuredClone: (value) => clone(value),
    URL: FileUrl,
    TextEncoder: class {
      encode = (text = "") => new Uint8Array(globalThis.Buffer.from(text));
    },
    TextDecoder: class {
      constructor(encoding = "utf-8") {
        this.decode = (bytes = []) => globalThis.Buffer.from(bytes).toString(encoding);
      }
    },
  });
  Math.random = seeded(seed);
  onDemand("Buffer", () => builtin("buffer").Buffer);
  for (const name of ABSENT.split(" ")) onDemand(name, () => void lack(`\`${name}\``));
}

function onDemand(name, get) {
  const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true });
  Object.defineProperty(globalThis, name, { get, set, configurable: true });
}

module.exports = { install };
