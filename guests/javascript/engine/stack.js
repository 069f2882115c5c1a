// Gives errors the stacks that V8 gives them: the error's own text, and then a line for each call.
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

function prepareStackTrace(error, sites) {
  let text = heading(error);
  for (const site of sites) {
    if (!site.isNative() || !UNSEEN.has(site.getFunctionName())) text += `\n    at ${describeCall(site)}`;
  }
  return text;
}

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
