// Loads the packages of `packages.txt`. They have a cache of their own, which tests cannot change.
const files = require("../files");
const { builtin } = require("../node/builtins");
const { COMMONJS_PARAMETERS, compile } = require("./compile");
const { resolve } = require("./resolve");

const RULES = { conditions: ["node", "require"], endings: [".js", ".json"] };
/** These packages only stand in, in a browser, for what is a global here. */
const GLOBALS = { "process/": () => process, "abort-controller": () => globalThis };
const loaded = new Map();

/** @param {string} name @returns {any} */
function load(name, from = "/site/index.js") {
  if (Object.hasOwn(GLOBALS, name)) return GLOBALS[name]();
  const path = resolve(name, from, RULES);
  if (path.startsWith("node:")) return builtin(path.slice("node:".length));
  if (!loaded.has(path)) {
    const module = { exports: path.endsWith(".json") ? JSON.parse(files.text(path)) : {} };
    loaded.set(path, module);
    if (!path.endsWith(".json")) {
      const { make } = compile(path, { format: "commonjs", parameters: COMMONJS_PARAMETERS });
      make.call(
        module.exports,
        undefined,
        module.exports,
        (inner) => load(inner, path),
        module,
        path,
        files.directory(path),
      );
    }
  }
  return loaded.get(path).exports;
}

module.exports = { load };
