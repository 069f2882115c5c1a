// `require` and `node:module`, with the hooks that packages such as proxyquire use.
const files = require("../files");
const { withAbsent } = require("../lacks");
const { NAMES, builtin, isBuiltin } = require("../node/builtins");
const { readAsNode, resolveAsNode, settings } = require("./formats");
const { loadError } = require("./resolve");

/** Modules that a runner puts in the place of a package, by the name that it is required by. */
const replacements = new Map();

/** @param {string} [id] @param {any} [parent] */
function Module(id = "", parent = undefined) {
  this.id = id;
  this.path = files.directory(id);
  this.exports = {};
  this.filename = null;
  this.loaded = false;
  this.children = [];
  this.paths = [];
  Object.defineProperty(this, "parent", { value: parent, writable: true });
  parent?.children?.push(this);
}

Module.prototype.require = function (name) {
  return Module._load(name, this, false);
};

Module.prototype.load = function (path) {
  this.filename = path;
  this.paths = Module._nodeModulePaths(files.directory(path));
  const ending = Object.keys(Module._extensions).find((known) => path.endsWith(known));
  Module._extensions[ending ?? ".js"](this, path);
  this.loaded = true;
};

/** With no `source`, the host reads the file itself. */
Module.prototype._compile = function (source, path) {
  const { unit, isModule } = readAsNode(path, "require", source);
  if (isModule) return void (this.exports = require("./esm").requireModule(path));
  const own = requireFor(this);
  const values = [this.exports, own, this, path, files.directory(path)];
  if (unit.requests) return require("./interop").runAsCommonJs(unit, { exports: this.exports, require: own }, values);
  return unit.make.call(
    this.exports,
    { import: (name, options) => require("./esm").importFrom(name, path, options) },
    ...values,
  );
};
const ownCompile = Module.prototype._compile;

function loadScript(module, path) {
  module._compile(module._compile === ownCompile ? undefined : files.text(path), path);
}

function loadJson(module, path) {
  try {
    module.exports = JSON.parse(files.text(path));
  } catch (error) {
    throw Object.assign(error, { message: `${path}: ${error.message}`, isLoadError: true });
  }
}

Module._cache = Object.create(null);
Module._extensions = Object.assign(Object.create(null), { ".js": loadScript, ".json": loadJson });
Module._nodeModulePaths = (dir) => [...files.upwardsFrom(files.normalise(dir))].map((above) => `${above}/node_modules`);

Module._resolveFilename = (name, parent, isMain, options) => {
  if (isBuiltin(name)) return name;
  const places = options?.paths?.map((dir) => `${files.normalise(dir)}/_`) ?? [
    parent?.filename ?? `${files.place.cwd}/_`,
  ];
  let failure = loadError("MODULE_NOT_FOUND", `Cannot find module '${name}'`);
  for (const from of places) {
    try {
      return resolveAsNode(name, from, "require");
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
};

Module._load = (name, parent, isMain) => {
  if (replacements.has(name)) return replacements.get(name)(parent?.filename);
  const path = Module._resolveFilename(name, parent, isMain);
  if (isBuiltin(path)) return builtin(path.replace(/^node:/, ""));
  const standIn = require("./loaders").standInFor(path);
  if (standIn) return standIn;
  if (Module._cache[path]) return Module._cache[path].exports;
  const module = new Module(path, parent);
  if (isMain) Object.assign(process, { mainModule: Object.assign(module, { id: "." }) });
  Module._cache[path] = module;
  try {
    module.load(path);
  } finally {
    if (!module.loaded) delete Module._cache[path];
  }
  return module.exports;
};

function requireFor(module) {
  const resolve = (name, options) => Module._resolveFilename(name, module, false, options);
  resolve.paths = () => module.paths;
  const members = { resolve, main: process["mainModule"], extensions: Module._extensions, cache: Module._cache };
  return Object.assign((name) => module.require(name), members);
}

/** @param {string | URL} from */
function createRequire(from) {
  const path = `${from}`.startsWith("file:") ? builtin("url").fileURLToPath(from) : `${from}`;
  return requireFor(Object.assign(new Module(path), { filename: path.endsWith("/") ? `${path}_` : path }));
}

/** @param {import("./formats").Loader} loader @param {string[]} endings */
function useLoader(loader, endings) {
  settings.loader = loader;
  for (const ending of endings) Module._extensions[ending] = loadScript;
}

const wrapper = ["(function (exports, require, module, __filename, __dirname) { ", "\n});"];
Object.assign(Module, { Module, builtinModules: NAMES, createRequire, globalPaths: [], isBuiltin, wrapper });
Object.assign(Module, { findSourceMap() {}, enableCompileCache: () => ({}), wrap: (code) => wrapper.join(code) });
withAbsent(
  Module,
  "module.",
  "register registerHooks syncBuiltinESMExports runMain SourceMap _findPath _resolveLookupPaths _initPaths",
);

module.exports = { Module, createRequire, replacements, useLoader };
