// Gives errors the stacks that V8 gives them: the error's own text, and then a line for each call.
const { reword } = require("./wording");

const V8Error = /** @type {any} */ (Error);
/** V8 shows no frame for these. */
const UNSEEN = new Set(["call", "apply", "construct"]);

function describeCall(site) {
  const name = site.getFunctionName();
  if (site.isNative()) return `${name} (<anonymous>)`;
  const place = `${site.getFileName()}:${site.getLineNumber()}:${site.getColumnNumber()}`;
  return name ? `${name} (${place})` : place;
}

function heading(error) {
  try {
    return Error.prototype.toString.call(error);
  } catch {
    return "Error";
  }
}

function format(error, sites) {
  const isOwn = (site) => site.getFileName()?.startsWith("/site/evalbox/engine/");
  const seen = sites.filter((site) => (site.isNative() ? !UNSEEN.has(site.getFunctionName()) : !isOwn(site)));
  return [heading(error), ...seen.map(describeCall)].join("\n    at ");
}

/** As in Node, the text is made when it is first read, so it has a name that the constructor set. */
function defineStack(error, sites) {
  let stack;
  const get = () => (stack ??= { value: format(error, sites) }).value;
  const set = function (value) {
    if (this === error) stack = { value };
    else Reflect.defineProperty(this, "stack", { value, writable: true, configurable: true });
  };
  Reflect.defineProperty(error, "stack", { get, set, configurable: true, enumerable: false });
}

/** The engine calls this again when an error is thrown on, which must not change its stack. */
function prepareStackTrace(error, sites) {
  if (!Object.hasOwn(error, "stack")) {
    reword(error);
    defineStack(error, sites);
  }
  return { sites, toString: () => format(error, sites) };
}

const capture = V8Error.captureStackTrace;
V8Error.captureStackTrace = function captureStackTrace(error, above) {
  const chosen = V8Error.prepareStackTrace;
  V8Error.prepareStackTrace = chosen ?? prepareStackTrace;
  try {
    capture(error, above ?? captureStackTrace);
  } finally {
    V8Error.prepareStackTrace = chosen;
  }
  // The engine has put what `prepareStackTrace` returned in the place of the getter.
  if ((chosen ?? prepareStackTrace) === prepareStackTrace) defineStack(error, error.stack.sites);
};

V8Error.prepareStackTrace = (_, sites) => sites;
Object.assign(Object.getPrototypeOf(new V8Error().stack[0]), {
  getEvalOrigin: () => undefined,
  getMethodName: () => null,
  getThis: () => undefined,
  getTypeName: () => null,
  isAsync: () => false,
  isEval: () => false,
  isPromiseAll: () => false,
  isToplevel: () => true,
  getScriptNameOrSourceURL() {
    return this["getFileName"]();
  },
  toString() {
    return describeCall(this);
  },
});
V8Error.prepareStackTrace = prepareStackTrace;

module.exports = {};
