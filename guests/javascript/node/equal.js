// Deep equality as `node:assert` documents it, strict and loose.
const isObject = (value) => typeof value === "object" && value !== null;
const tag = (value) => Object.prototype.toString.call(value);
const looselyEqual = (a, b) => a == b || (Number.isNaN(a) && Number.isNaN(b));

function deepEqual(a, b, strict, comparing = []) {
  if (!isObject(a) || !isObject(b)) {
    return strict ? Object.is(a, b) : !isObject(a) && !isObject(b) && looselyEqual(a, b);
  }
  if (a === b || comparing.some(([x, y]) => x === a && y === b)) return true;
  if (tag(a) !== tag(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
  const same = (x, y) => deepEqual(x, y, strict, [...comparing, [a, b]]);
  const [keys, others] = [a, b].map((object) =>
    (strict ? Reflect.ownKeys(object) : Object.keys(object)).filter((key) => isEnumerable(object, key)),
  );
  return (
    sameContents(a, b, same) &&
    keys.length === others.length &&
    keys.every((key) => isEnumerable(b, key) && same(a[key], b[key]))
  );
}

const isEnumerable = (object, key) => Object.prototype.propertyIsEnumerable.call(object, key);

/** Compares what an object holds apart from its enumerable properties. */
function sameContents(a, b, same) {
  if (Array.isArray(a)) return a.length === b.length;
  if (a instanceof RegExp) return String(a) === String(b) && a.lastIndex === b.lastIndex;
  if (a instanceof Error) return a.name === b.name && a.message === b.message && same(a.cause, b.cause);
  if (a instanceof Map || a instanceof Set) return pairUp([...a], [...b], same);
  if (a instanceof ArrayBuffer) return same(new Uint8Array(a), new Uint8Array(b));
  if (a instanceof WeakMap || a instanceof WeakSet || a instanceof Promise) return false;
  const wraps = [Date, Number, String, Boolean, BigInt, Symbol].some((kind) => a instanceof kind);
  return !wraps || Object.is(a.valueOf(), b.valueOf());
}

function pairUp(items, others, same) {
  const takeMatch = (item) => {
    const index = others.findIndex((other) => same(item, other));
    return index >= 0 && others.splice(index, 1).length === 1;
  };
  return items.length === others.length && items.every(takeMatch);
}

module.exports = { deepEqual, looselyEqual };
