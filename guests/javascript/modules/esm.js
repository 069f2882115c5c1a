// ES modules, as Node links and runs them.
const files = require("../files");
const { isAbsent, lack } = require("../lacks");
const { builtin, ported } = require("../node/builtins");
const { task } = require("../task");
const { Module } = require("./commonjs");
const { compile, start, syntaxError } = require("./compile");
const { readAsNode, resolveAsNode } = require("./formats");
const { find, isInPackages, loadError } = require("./resolve");

/** By path and query. @type {Map<string, EsModule | OtherModule>} */
const records = new Map();

/** @param {Iterable<[string, () => any]>} getters */
function fill(namespace, getters) {
  const byName = new Map(getters);
  for (const name of [...byName.keys()].sort())
    Object.defineProperty(namespace, name, { get: byName.get(name), enumerable: true });
  return Object.preventExtensions(namespace);
}
const emptyNamespace = () => Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });

/** The names that Node finds in a CommonJS file without running it. @returns {string[]} */
function detectedNames(path, seen = new Set()) {
  if (!/\.c?js$/.test(path) || seen.has(path)) return [];
  const { exports, reexports } = ported("cjs-module-lexer").parse(files.text(path));
  const others = reexports.map((name) => find(name, path, { conditions: ["node", "require"], endings: [".js"] }));
  return [...exports, ...others.flatMap((other) => detectedNames(other ?? "", seen.add(path)))];
}

/** A built-in, JSON or CommonJS, as `import` sees it. */
class OtherModule {
  needs = [];
  hasRun = false;
  /** Has all that the module exports. It is for packages, since finding the exact names is slow. */
  namespace = emptyNamespace();
  #getters = new Map();
  #exact;
  /** @type {string[] | undefined} */
  names;

  /** @param {string} path @param {boolean} hasKnownNames Whether `exports` shows what Node would find. */
  constructor(path, hasKnownNames) {
    this.path = path;
    this.hasKnownNames = hasKnownNames;
    if (path.startsWith("node:")) this.run();
  }

  /** Nothing, if any name may be asked for. @returns {Map<string, () => any> | undefined} */
  exports() {
    if (this.hasKnownNames) return this.path.startsWith("node:") && !isAbsent(this.value) ? this.#getters : undefined;
    this.names ??= ["default", ...detectedNames(this.path)];
    return new Map(this.names.map((name) => [name, () => this.#getters.get(name)?.()]));
  }

  exactNamespace() {
    return this.hasKnownNames ? this.namespace : (this.#exact ??= fill(emptyNamespace(), this.exports()));
  }

  run() {
    if (this.hasRun) return;
    const value = (this.value = Module._load(this.path, undefined, this.path === main));
    this.hasRun = true;
    const isPlain = Object(value) === value && !this.path.endsWith(".json");
    for (const name of isPlain ? [...Object.keys(value), ...(value.__esModule ? ["__esModule"] : [])] : []) {
      // As in Node, a later change to `exports` does not show. A getter is left until it is needed.
      const { get, value: first } = Object.getOwnPropertyDescriptor(value, name) ?? {};
      this.#getters.set(name, get ? () => value[name] : () => first);
    }
    fill(
      this.namespace,
      this.#getters.set("default", () => value),
    );
    if (isAbsent(value))
      this.namespace = new Proxy({}, { get: (_, name) => (name === "default" ? value : value[name]) });
  }
}

class EsModule {
  /** One for each request. @type {(EsModule | OtherModule)[]} */
  needs = [];
  namespace = emptyNamespace();
  hasRun = false;
  /** Settles when it has run, if it or a module that it needs awaits. @type {Promise<void> | undefined} */
  running;
  /** @type {{ error: any } | undefined} */
  failure;
  /** Its exports with those of each `export *`, once it is linked. */
  allExports;

  /** @param {string} path @param {string} query @param {import("./compile").Unit} unit */
  constructor(path, query, unit) {
    const href = (file) => (file.startsWith("node:") ? file : builtin("url").fileHref(file));
    const resolve = (name) =>
      /^\.{0,2}\//.test(name) ? new URL(name, href(path)).href : href(resolveAsNode(name, path, "import"));
    const meta = { __proto__: null, dirname: files.directory(path), filename: path, resolve, url: href(path) + query };
    this.path = path;
    this.unit = unit;
    this.started = start(unit, { import: (name, options) => importFrom(name, path, options), meta });
  }

  /** A name that two `export *` give different values is not noticed, and the first has it. */
  exports(seen = new Set()) {
    if (this.allExports) return this.allExports;
    const all = new Map(this.started.getters);
    seen.add(this);
    this.unit.requests.forEach(({ exportsAll, specifier }, index) => {
      if (!exportsAll || seen.has(this.needs[index])) return;
      const passed = this.needs[index].exports(seen);
      if (!passed) throw lack(`\`export *\` from ${specifier}`);
      for (const [name, get] of passed) if (name !== "default" && !all.has(name)) all.set(name, get);
    });
    return all;
  }

  exactNamespace() {
    return this.namespace;
  }

  /** Gives it the modules that it imports, and checks that they have the names that it asks for. */
  connect() {
    this.unit.requests.forEach(({ specifier, names }, index) => {
      const other = this.needs[index];
      const isChecked = !isInPackages(this.path) && names.some((name) => name !== "default");
      this.started.setters[index](isChecked ? other.exactNamespace() : other.namespace);
      const known = isChecked || other instanceof EsModule ? other.exports() : undefined;
      const missing = known && names.find((name) => name !== "*" && !known.has(name));
      if (missing && other.path.startsWith("node:")) throw lack(`\`${missing}\` of ${other.path}`);
      if (missing && other instanceof OtherModule)
        throw syntaxError(
          `Named export '${missing}' not found. The requested module '${specifier}' is a CommonJS module`,
        );
      if (missing)
        throw syntaxError(`The requested module '${specifier}' does not provide an export named '${missing}'`);
    });
  }

  /** Returns a promise only if it has to wait. */
  run() {
    if (this.failure) throw this.failure.error;
    if (this.hasRun) return this.running;
    this.hasRun = true;
    try {
      const waits = this.needs.map((other) => other.run()).filter(Boolean);
      if (waits.length === 0 && !this.unit.isAsync) return void this.started.run();
      this.running = (waits.length > 0 ? Promise.all(waits).then(this.started.run) : this.started.run()).then(() => {
        this.running = undefined;
      });
      return this.running;
    } catch (error) {
      this.failure = { error };
      throw error;
    }
  }
}

/** The path of the program's first file. */
let main;

/** Finds a module and all that it needs. Those that are new are added to `found`. */
function gather(name, from, hasAttributes, found) {
  // Packages import this empty module to learn whether `import()` works.
  if (name === "data:text/javascript,") {
    const empty = new EsModule(from, "", compile(from, { format: "module", parameters: "" }, ""));
    return found.set(name, empty).get(name);
  }
  const [, bare, query] = name.match(/^(#?[^?#]*)(.*)$/s);
  const path = resolveAsNode(bare, from, "import");
  if (path.endsWith(".json") && !hasAttributes && task.env && !require("./formats").settings.loader?.isBundler) {
    throw Object.assign(
      loadError("ERR_IMPORT_ATTRIBUTE_MISSING", `Module "${path}" needs an import attribute of type "json"`),
      { name: "TypeError" },
    );
  }
  const key = path + query;
  if (records.has(key) || found.has(key)) return records.get(key) ?? found.get(key);
  if (!/^node:|\.([cm]?[jt]sx?|json)$|\/[^./]+$/.test(path))
    throw loadError("ERR_UNKNOWN_FILE_EXTENSION", `Unknown file extension for ${path}`);
  const isCode = !/^node:|\.json$/.test(path) && !require("./loaders").standInFor(path);
  const { unit, isModule } = isCode ? readAsNode(path, "import") : { unit: undefined, isModule: false };
  const hasKnownNames = isCode ? Boolean(unit.requests) || !/\.c?js$/.test(path) : !path.endsWith(".json");
  const record = isModule ? new EsModule(path, query, unit) : new OtherModule(path, hasKnownNames);
  found.set(key, record);
  if (isModule)
    record.needs = unit.requests.map((request) => gather(request.specifier, path, request.hasAttributes, found));
  return record;
}

/** If this throws, none of the new modules is kept. */
function link(name, from, hasAttributes = false) {
  const found = new Map();
  const record = gather(name, from, hasAttributes, found);
  const modules = [...found.values()].filter((other) => other instanceof EsModule);
  for (const module of modules) fill(module.namespace, (module.allExports = module.exports()));
  for (const module of modules) module.connect();
  found.forEach((other, key) => records.set(key, other));
  return record;
}

/** `import()`. @param {string} name @param {string} from @returns {Promise<any>} */
async function importFrom(name, from, options = undefined) {
  const specifier = `${name}`;
  // Node reads files before it runs any, so the code that called this goes on first.
  await undefined;
  const record = link(specifier, from, Boolean(options?.with ?? options?.assert));
  await record.run();
  return isInPackages(from) ? record.namespace : record.exactNamespace();
}

/** `require` of an ES module. @param {string} path */
function requireModule(path) {
  const record = link(path, path);
  const awaits = (module, seen) =>
    !seen.has(module) && (module.unit?.isAsync || module.needs.some((other) => awaits(other, seen.add(module))));
  if (awaits(record, new Set()))
    throw loadError(
      "ERR_REQUIRE_ASYNC_MODULE",
      `require() cannot be used on an ESM graph with top-level await: ${path}`,
    );
  record.run();
  const exports = record.exports();
  if (exports.has("module.exports")) return exports.get("module.exports")();
  return exports.has("default") ? fill(emptyNamespace(), [["__esModule", () => true], ...exports]) : record.namespace;
}

/** Runs a file as `node` does when it is given that. CommonJS runs at once. @param {string} file */
async function runMain(file) {
  main = resolveAsNode(files.absolute(file), `${files.place.cwd}/_`, "require");
  if (readAsNode(main, /\.\w+$/.test(main) ? "require" : "import").isModule) await importFrom(main, main);
  else Module._load(main, undefined, true);
}

module.exports = { importFrom, requireModule, runMain };
