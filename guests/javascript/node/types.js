// `util.types`.
const host = require("../host");
const { withAbsent } = require("../lacks");

const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);
const typedArrayName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Int8Array.prototype),
  Symbol.toStringTag,
).get;

/** A test for the objects on which this method or getter works. */
function worksOn({ prototype }, name) {
  const { get, value: method = get } = Object.getOwnPropertyDescriptor(prototype, name);
  return (value) => {
    if (typeof value !== "object" || value === null || value === prototype) return false;
    try {
      method.call(value);
      return true;
    } catch {
      return false;
    }
  };
}

const types = {
  isArrayBuffer: worksOn(ArrayBuffer, "byteLength"),
  isSharedArrayBuffer: worksOn(SharedArrayBuffer, "byteLength"),
  isAnyArrayBuffer: (value) => types.isArrayBuffer(value) || types.isSharedArrayBuffer(value),
  isArrayBufferView: ArrayBuffer.isView,
  isDataView: worksOn(DataView, "buffer"),
  isTypedArray: (value) => typedArrayName.call(value) !== undefined,
  isDate: worksOn(Date, "getTime"),
  isRegExp: worksOn(RegExp, "source"),
  isMap: worksOn(Map, "has"),
  isSet: worksOn(Set, "has"),
  isWeakMap: worksOn(WeakMap, "has"),
  isWeakSet: worksOn(WeakSet, "has"),
  isNativeError: (value) => tagOf(value) === "Error" || (value instanceof Error && Symbol.toStringTag in value),
  isPromise: (value) => value instanceof Promise,
  isProxy: (value) => value !== Date && host("isProxy", value) !== "0",
  isArgumentsObject: (value) => tagOf(value) === "Arguments",
  isAsyncFunction: (value) => /^Async(Generator)?Function$/.test(tagOf(value)),
  isGeneratorFunction: (value) => /^(Async)?GeneratorFunction$/.test(tagOf(value)),
  isGeneratorObject: (value) => /^(Async)?Generator$/.test(tagOf(value)),
  isMapIterator: (value) => tagOf(value) === "Map Iterator",
  isSetIterator: (value) => tagOf(value) === "Set Iterator",
  isModuleNamespaceObject: (value) => tagOf(value) === "Module",
  isBoxedPrimitive: (value) => BOXES.some((kind) => types[`is${kind.name}Object`](value)),
  isExternal: () => false,
};
const BOXES = [Number, String, Boolean, BigInt, Symbol];
for (const kind of BOXES) types[`is${kind.name}Object`] = worksOn(kind, "valueOf");
for (const kind of "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float32 Float64 BigInt64 BigUint64".split(" ")) {
  types[`is${kind}Array`] = (value) => typedArrayName.call(value) === `${kind}Array`;
}

module.exports = withAbsent(types, "util.types.", "isKeyObject isCryptoKey");
