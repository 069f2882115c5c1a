// Runs an ES module as Babel and TypeScript compile it: as CommonJS.
const { lack } = require("../lacks");
const { lenient, start, syntaxError } = require("./compile");

/** What a compiled `import` sees of a module's `exports`. */
function viewOf(exports) {
  if (exports?.__esModule) return exports;
  return new Proxy(Object(exports), {
    get: (target, key) => (key === "default" ? exports : target[key]),
  });
}

/**
 * @param {import("./compile").Unit} unit
 * @param {{ exports: any, require: Function }} module
 * @param {any[]} values One for each of the unit's parameters.
 */
function runAsCommonJs(unit, { exports, require }, values) {
  const context = {
    import: async (name) => viewOf(await Promise.resolve(name).then((known) => require(known))),
    meta: new Proxy({}, { get: failOnMeta }),
  };
  if (!unit.requests) return void unit.make.call(exports, context, ...values);
  if (unit.isAsync) throw syntaxError("await is only valid in async functions and the top level bodies of modules");
  const { getters, setters, hoisted, run } = start(unit, context, values);
  if (getters.length > 0 || unit.requests.some((request) => request.exportsAll)) {
    Object.defineProperty(exports, "__esModule", { value: true });
  }
  for (const [name, get] of getters) {
    // A compiler assigns its own exports, so a test can replace one. It passes others on through a getter.
    const set = (value) => Object.defineProperty(exports, name, { value, writable: true });
    const isPassedOn = /^\(\)=>__import\d+[.[]/.test(String(get));
    Object.defineProperty(exports, name, {
      get: lenient(get),
      enumerable: true,
      ...(!isPassedOn && { set, configurable: true }),
    });
  }
  const link = ({ specifier, exportsAll }, index) => {
    const other = require(specifier);
    setters[index](viewOf(other));
    for (const name of exportsAll ? Object.keys(other) : []) {
      if (name !== "default" && !Object.hasOwn(exports, name))
        Object.defineProperty(exports, name, { get: () => other[name], enumerable: true });
    }
  };
  unit.requests.forEach((request, index) => request.specifier === "@jest/globals" && link(request, index));
  hoisted.forEach((statement) => statement());
  unit.requests.forEach(link);
  run();
}

function failOnMeta() {
  throw lack("`import.meta` in code that is compiled to CommonJS");
}

module.exports = { runAsCommonJs };
