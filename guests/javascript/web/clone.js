// `structuredClone`.
const { lack } = require("../lacks");
const types = require("../node/types");

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** A copy of an object, without what it holds. */
function shell(value, seen) {
  if (types.isDate(value)) return new Date(value.getTime());
  if (types.isRegExp(value)) return new RegExp(value.source, value.flags);
  if (types.isBoxedPrimitive(value)) return Object(value.valueOf());
  if (types.isArrayBuffer(value)) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const Kind = globalThis[value[Symbol.toStringTag]];
    return new Kind(clone(value.buffer, seen), value.byteOffset, value["length"] ?? value.byteLength);
  }
  if (value instanceof Error) {
    const Kind = ERRORS.find((kind) => kind.name === value.name) ?? Error;
    const error = new Kind(value.message, "cause" in value ? { cause: clone(value.cause, seen) } : undefined);
    return Object.defineProperty(error, "stack", { value: value.stack, writable: true, configurable: true });
  }
  if (types.isMap(value)) return new Map();
  if (types.isSet(value)) return new Set();
  if (Array.isArray(value)) return new Array(value.length);
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (["Blob", "File", "URL", "Headers", "Request", "Response"].includes(tag)) throw lack(`cloning a \`${tag}\``);
  return {};
}

function clone(value, seen) {
  const isRefused =
    ["function", "symbol"].includes(typeof value) || [Promise, WeakMap, WeakSet].some((kind) => value instanceof kind);
  if (isRefused || (typeof value === "object" && types.isProxy(value))) {
    throw new DOMException(
      `${typeof value === "object" ? "#<Object>" : String(value)} could not be cloned.`,
      "DataCloneError",
    );
  }
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const copy = shell(value, seen);
  seen.set(value, copy);
  if (copy instanceof Map) value.forEach((item, key) => copy.set(clone(key, seen), clone(item, seen)));
  if (copy instanceof Set) value.forEach((item) => copy.add(clone(item, seen)));
  if (Array.isArray(copy) || copy.constructor === Object) {
    for (const [key, item] of Object.entries(value)) {
      Object.defineProperty(copy, key, {
        value: clone(item, seen),
        writable: true,
        enumerable: true,
        configurable: true,
      });
    }
  }
  return copy;
}

function structuredClone(value, options = undefined) {
  const copy = clone(value, new Map());
  for (const buffer of options?.transfer ?? []) {
    if (!types.isArrayBuffer(buffer)) throw lack("transferring anything but an `ArrayBuffer`");
    require("../engine/features").transfer.call(buffer);
  }
  return copy;
}

module.exports = { structuredClone };
