// Has the host turn a file into a function. See `host/isolate/wasm/script_source`.
const host = require("../host");
const { lack } = require("../lacks");
const { nodeMajor, task } = require("../task");

/**
 * @typedef {object} Request One statement that names another module.
 * @property {string} specifier
 * @property {string[]} names The exports that it asks for. `*` stands for the whole module.
 * @property {boolean} exportsAll
 * @property {boolean} hasAttributes
 *
 * @typedef {object} Unit
 * @property {Function} make Takes what stands for `import`, and then each of the options' `parameters`.
 *   For CommonJS it runs the code.
 * @property {Request[]} [requests] Only an ES module has these.
 * @property {boolean} [isAsync]
 *
 * @typedef {object} Options
 * @property {"module" | "commonjs" | "detect"} format
 * @property {string} parameters
 * @property {"vi" | "jest"} [mocker]
 * @property {object} [typescript]
 * @property {object} [jsx]
 *
 * @typedef {object} Started An ES module whose functions are declared, and whose code has not run.
 * @property {[string, () => any][]} getters One for each export.
 * @property {((namespace: object) => void)[]} setters One for each request.
 * @property {(() => any)[]} hoisted Statements that must run before the imports.
 * @property {() => any} run
 */

const COMMONJS_PARAMETERS = "exports,require,module,__filename,__dirname";

const syntaxError = (message) => Object.assign(new SyntaxError(message), { isLoadError: true });

/** @param {string} path @param {Options} options @param {string} [source] @returns {Unit} */
function compile(path, options, source = undefined) {
  let unit;
  try {
    unit = host("compile", path, JSON.stringify({ options, source }));
  } catch (error) {
    if (/redeclaration|redefinition/.test(error.message)) throw syntaxError(`${path}: ${error.message}`);
    throw lack(`the syntax of ${path} (${error.message})`);
  }
  if (unit.lacks) throw lack(`${unit.lacks}, in ${path}`);
  if (unit.syntaxError) throw syntaxError(`${path}:${unit.syntaxError}`);
  if (task.env && unit.needsNode > nodeMajor && !options.typescript)
    throw lack(`syntax of Node ${unit.needsNode}, in ${path}`);
  return unit;
}

/**
 * @param {Unit} unit An ES module.
 * @param {{ import: Function, meta: object }} context
 * @param {any[]} values One for each parameter.
 * @returns {Started}
 */
function start(unit, context, values = []) {
  const nameDefault = (named) => Object.defineProperty(named, "name", { value: "default" });
  let links;
  const body = unit.make({ ...context, nameDefault }, ...values);
  const steps = body((getters, setters, hoisted) => (links = { getters, setters, hoisted }));
  steps.next();
  return Object.assign({ run: () => steps.next() }, links);
}

/** A getter for an export as a compiler writes it, which gives `undefined` until the export has a value. */
const lenient = (get) => () => {
  try {
    return get();
  } catch {
    return undefined;
  }
};

module.exports = {
  COMMONJS_PARAMETERS,
  compile,
  isTypeScript: (path) => /\.[cm]?tsx?$/.test(path),
  lenient,
  start,
  syntaxError,
};
