// `node:util`. Its `inspect` and `format` are Node's own, from an npm package.
const { onDemand, withAbsent } = require("../lacks");
const { nextTick } = require("../loop");
const { nodeMajor } = require("../task");
const { ported } = require("./builtins");
const { invalidType } = require("./errors");

const ABSENT = `styleText getSystemErrorMap getSystemErrorName getCallSites aborted parseEnv parseArgs MIMEType MIMEParams
  transferableAbortSignal transferableAbortController diff debug log`;
const CUSTOM = Symbol.for("nodejs.util.promisify.custom");

function promisify(start) {
  if (typeof start !== "function") throw invalidType("original", "of type function", start);
  if (start[CUSTOM]) return start[CUSTOM];
  function promised(...values) {
    return new Promise((resolve, reject) => {
      start.call(this, ...values, (error, value) => (error ? reject(error) : resolve(value)));
    });
  }
  return Object.defineProperties(promised, Object.getOwnPropertyDescriptors(start));
}
promisify.custom = CUSTOM;

function callbackify(start) {
  return function (...values) {
    const callback = values.pop().bind(this);
    const fail = (reason) => nextTick(callback, reason || new Error("Promise was rejected with falsy value"));
    start.apply(this, values).then((value) => nextTick(callback, null, value), fail);
  };
}

function inherits(child, parent) {
  if (parent?.prototype === undefined) throw invalidType("superCtor", "of type function", parent);
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

function deprecate(callback, message, code) {
  let hasWarned = false;
  function deprecated(...values) {
    if (!hasWarned) process.emitWarning(message, "DeprecationWarning", code);
    hasWarned = true;
    return new.target ? Reflect.construct(callback, values, new.target) : callback.apply(this, values);
  }
  deprecated.prototype = callback.prototype;
  return deprecated;
}

const util = {
  _extend: Object.assign,
  callbackify,
  debuglog: () => Object.assign(() => {}, { enabled: false }),
  deprecate,
  inherits,
  isArray: Array.isArray,
  isDeepStrictEqual: (a, b) => require("./equal").deepEqual(a, b, true),
  promisify,
  toUSVString: (text) => /** @type {any} */ (`${text}`).toWellFormed(),
};
for (const name of ["inspect", "format", "formatWithOptions", "stripVTControlCharacters"]) {
  onDemand(util, name, () => ported("node-inspect-extracted")[name]);
}
for (const name of ["TextEncoder", "TextDecoder"]) onDemand(util, name, () => require("../web/encoding")[name]);
onDemand(util, "types", () => require("./types"));

if (nodeMajor < 23) {
  for (const kind of ["Boolean", "Function", "Number", "String", "Symbol", "Undefined"]) {
    util[`is${kind}`] = (value) => typeof value === kind.toLowerCase();
  }
  Object.assign(util, {
    isBuffer: (value) => Buffer.isBuffer(value),
    isDate: (value) => require("./types").isDate(value),
    isError: (value) => value instanceof Error,
    isNull: (value) => value === null,
    isNullOrUndefined: (value) => value === null || value === undefined,
    isObject: (value) => value !== null && typeof value === "object",
    isPrimitive: (value) => Object(value) !== value,
    isRegExp: (value) => require("./types").isRegExp(value),
  });
}

module.exports = withAbsent(util, "util.", ABSENT);
