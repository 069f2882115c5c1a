// The modules of one test file, as Jest loads and mocks them.
const files = require("../../files");
const { absent } = require("../../lacks");
const { COMMONJS_PARAMETERS, compile } = require("../../modules/compile");
const { runAsCommonJs } = require("../../modules/interop");
const { find, isInPackages, isRelative, loadError } = require("../../modules/resolve");
const { builtin } = require("../../node/builtins");
const { optionsFor } = require("./transforms");

class Registry {
  modules = new Map();
  mocks = new Map();
  /** Whether each module that a test has named is mocked. @type {Map<string, boolean>} */
  choices = new Map();
  factories = new Map();

  /**
   * @param {Record<string, any>} config
   * @param {{ moduleMocker: any, jestFor: (from: string) => object, globalsFor: (from: string) => object }} runtime
   */
  constructor(config, runtime) {
    this.config = config;
    this.runtime = runtime;
    const extra = [
      ...(config.modulePaths ?? []),
      ...(config.moduleDirectories ?? []).filter((dir) => dir !== "node_modules"),
    ];
    const folders = extra.map((dir) => files.normalise(dir.startsWith("/") ? dir : `${config.rootDir}/${dir}`));
    this.rules = {
      conditions: ["node", "require", "node-addons"],
      endings: config.moduleFileExtensions.map((it) => `.${it}`),
      folders,
    };
  }

  /** @returns {string | undefined} */
  find(name, from) {
    for (const [pattern, targets] of Object.entries(this.config.moduleNameMapper ?? {})) {
      const match = name.match(new RegExp(pattern));
      if (!match) continue;
      const mapped = [targets].flat().map((target) => target.replace(/\$(\d+)/g, (_, index) => match[index] ?? ""));
      return mapped.map((target) => find(target, from, this.rules)).find(Boolean);
    }
    return find(name, from, this.rules);
  }

  resolve(name, from) {
    const path = this.find(name, from);
    if (path) return path;
    throw loadError(
      "MODULE_NOT_FOUND",
      `Cannot find module '${name}' from '${from.slice(this.config.rootDir.length + 1)}'`,
    );
  }

  /** What names a module among the mocks, even if there is no such file. */
  idOf(name, from) {
    return this.find(name, from) ?? (isRelative(name) ? files.normalise(`${files.directory(from)}/${name}`) : name);
  }

  /** The file in a `__mocks__` folder that stands for a package. */
  #mockFileOfPackage(name) {
    return this.config.mockFiles.find(
      (path) => path.replace(/^.*\/__mocks__\/|\.\w+$/g, "") === name.replace(/^node:/, ""),
    );
  }

  require(name, from) {
    if (name === "@jest/globals") return this.runtime.globalsFor(from);
    const id = this.idOf(name, from);
    // A package's mock file applies without being asked for, unless it is for a built-in.
    const isMocked =
      this.choices.get(id) ??
      (!id.startsWith("node:") && (isInPackages(id) || !id.startsWith("/")) && this.#mockFileOfPackage(name));
    return isMocked && this.#mockFileOfPackage(name) !== from
      ? this.requireMock(name, from)
      : this.requireActual(name, from);
  }

  requireActual(name, from) {
    return this.load(this.resolve(name, from), from);
  }

  requireMock(name, from) {
    const id = this.idOf(name, from);
    if (!this.mocks.has(id)) {
      const beside = id.replace(/[^/]+$/, "__mocks__/$&");
      const file = this.#mockFileOfPackage(name) ?? (id.startsWith("/") && files.isFile(beside) && beside);
      const make = this.factories.get(id) ?? (() => (file ? this.load(file, from) : this.automock(name, from)));
      this.mocks.set(id, make());
    }
    return this.mocks.get(id);
  }

  automock(name, from) {
    const { moduleMocker } = this.runtime;
    const restore = this.isolate();
    try {
      return moduleMocker.generateFromMetadata(moduleMocker.getMetadata(this.requireActual(name, from)));
    } finally {
      restore();
    }
  }

  reset() {
    [this.modules, this.mocks] = [new Map(), new Map()];
  }

  /** Starts with no modules, and returns a function that brings the earlier ones back. */
  isolate() {
    const { modules, mocks } = this;
    this.reset();
    return () => void Object.assign(this, { modules, mocks });
  }

  /** @param {string} path @param {string} [from] */
  load(path, from = undefined) {
    if (path === "node:module")
      return absent("node:module, under Jest", {
        ...builtin("module"),
        createRequire: (file) => this.#requireFor(`${file}`.replace(/^file:\/\//, "")),
      });
    if (path.startsWith("node:")) return builtin(path.slice("node:".length));
    const { modules } = this;
    if (modules.has(path)) return modules.get(path).exports;
    const require = this.#requireFor(path);
    const module = {
      id: path,
      filename: path,
      path: files.directory(path),
      exports: {},
      loaded: false,
      children: [],
      paths: [],
      require,
    };
    Object.defineProperty(module, "parent", { value: modules.get(from) ?? null });
    modules.set(path, module);
    try {
      if (path.endsWith(".json")) module.exports = JSON.parse(files.text(path));
      else this.#run(module);
      module.loaded = true;
    } finally {
      if (!module.loaded) modules.delete(path);
    }
    return module.exports;
  }

  #run(module) {
    const path = module.filename;
    const hasJest = this.config.injectGlobals !== false;
    const unit = compile(path, {
      parameters: COMMONJS_PARAMETERS + (hasJest ? ",jest" : ""),
      ...optionsFor(path, /** @type {any} */ (this.config)),
    });
    runAsCommonJs(unit, module, [
      module.exports,
      module.require,
      module,
      path,
      module.path,
      this.runtime.jestFor(path),
    ]);
  }

  #requireFor(from) {
    const resolve = (name, options) =>
      this.resolve(name, options?.paths ? `${options.paths[0]}/_` : from).replace(/^node:/, "");
    const require = Object.assign((name) => this.require(name, from), {
      resolve,
      cache: Object.create(null),
      extensions: Object.create(null),
    });
    return Object.defineProperty(require, "main", { get: () => this.modules.get(this.config.testPath) });
  }
}

module.exports = { Registry };
