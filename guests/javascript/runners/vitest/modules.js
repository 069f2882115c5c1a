// Loads modules as Vitest does. The project's own files run one import after another, and can be
// mocked. Packages are left to Node's loader.
const files = require("../../files");
const { absent, lack } = require("../../lacks");
const { createRequire } = require("../../modules/commonjs");
const { COMMONJS_PARAMETERS, compile, isTypeScript, lenient, start } = require("../../modules/compile");
const { importFrom } = require("../../modules/esm");
const { find, isInPackages, isRelative, loadError } = require("../../modules/resolve");
const { compilerOptionsFor, findByPaths, languageOptions } = require("../../modules/tsconfig");
const { builtin } = require("../../node/builtins");

const ENDINGS = [".mjs", ".js", ".mts", ".ts", ".jsx", ".tsx", ".json"];

/**
 * @typedef {object} Settings
 * @property {string} root
 * @property {{ find: string | RegExp, replacement: string }[]} [aliases]
 * @property {string[]} [conditions]
 * @property {string[]} [endings]
 * @property {boolean} [followsPaths] Whether `paths` in `tsconfig.json` applies.
 * @property {(string | RegExp)[]} [inline] The packages that are loaded like the project's files.
 * @property {object} [jsx] Takes the place of these options of `tsconfig.json`.
 * @property {boolean} [isOxc] Whether Vite compiles with oxc, whose defaults are not esbuild's.
 * @property {boolean} [keepsDefault] Whether a package's `default` is left as Node gives it.
 * @property {string} [vitest] The file that `vitest` stands for.
 * @property {(name: string, path?: string) => object | undefined} [standIn] What to give for a package.
 */

const expose = (exports, name, get) =>
  Object.defineProperty(exports, name, { get, enumerable: true, configurable: true });
const newExports = () => Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });

/** Lets a package's names be imported though only its `default` has them. */
function withDefault(namespace) {
  let [module, main] = [namespace, namespace.default];
  if (Object(main) === main && "__esModule" in main) [module, main] = [main, "default" in main ? main.default : main];
  const get = (_, key) => (key === "default" ? main : (module[key] ?? main?.[key]));
  return new Proxy(newExports(), {
    get: (target, key) => (key === "then" || Object.hasOwn(target, key) ? target[key] : get(target, key)),
    has: (_, key) => key === "default" || key in module || key in Object(main),
    ownKeys: () => [...new Set([...Reflect.ownKeys(module), Symbol.toStringTag])],
    defineProperty: (_, key, descriptor) => Reflect.defineProperty(module, key, descriptor),
    getOwnPropertyDescriptor(target, key) {
      if (Object.hasOwn(target, key)) return Reflect.getOwnPropertyDescriptor(target, key);
      return key in module || key === "default"
        ? { value: get(target, key), enumerable: key !== "__esModule", configurable: true }
        : undefined;
    },
  });
}

class ModuleRunner {
  /** @type {Map<string, { exports: any, loading?: Promise<any>, waitsFor: Set<string> }>} */
  records = new Map();
  packages = new Map();
  /** Gives a module's mock, if it has one. @type {((id: string) => Promise<any> | undefined) | undefined} */
  mockOf;

  /** @param {Settings} settings */
  constructor(settings) {
    this.settings = settings;
    const conditions = ["import", ...(settings.conditions ?? ["node"])];
    this.rules = { conditions, endings: settings.endings ?? ENDINGS, findsTypeScript: true };
  }

  /** @returns {string | undefined} A path with any query, or `node:` and a name. */
  find(written, from) {
    const { aliases = [], followsPaths, root, vitest } = this.settings;
    if (written === "vitest" && vitest) return vitest;
    const isFor = ({ find: key }) =>
      typeof key === "string" ? written === key || written.startsWith(`${key}/`) : key.test(written);
    const alias = aliases.find(isFor);
    const [, name, query] = (alias ? written.replace(alias.find, alias.replacement) : written).match(/^([^?]*)(.*)$/s);
    const path =
      (followsPaths && findByPaths(name, from, this.rules)) ||
      find(name, from, this.rules) ||
      // Vite also looks from the project's root.
      (!name.startsWith("/tree/") &&
        find(isRelative(name) || written.includes("/") ? `${root}/${name}` : name, `${root}/_`, this.rules));
    return path ? path + query : undefined;
  }

  /** Runs a test file, a setup file or a config. @param {string} path */
  importFile(path) {
    return this.load(path, undefined);
  }

  /** @param {string} name @param {string} from */
  async import(name, from) {
    const id = this.find(name, from.split("?")[0]);
    const standIn = !isRelative(name) && !id?.startsWith("node:") && this.settings.standIn?.(name, id);
    const mock = standIn || this.mockOf?.(id ?? name);
    if (mock) return mock;
    if (!id)
      throw loadError(
        "ERR_MODULE_NOT_FOUND",
        `Cannot find ${isRelative(name) ? "module" : "package"} '${name}' imported from ${from}`,
      );
    return this.load(id, from);
  }

  isExternal(id, from) {
    if (id.startsWith("node:")) return true;
    const isInlined = (it) => (typeof it === "string" ? id.includes(`/node_modules/${it}`) : it.test(id));
    if (!from || isTypeScript(id) || id.endsWith(".json")) return false;
    if (/\/node_modules\/@?vitest\//.test(id)) return true;
    return !this.settings.inline?.some(isInlined) && (isInPackages(id) || /\.(mjs|cjs\.js)$/.test(id));
  }

  /** Whether `id` is waiting for `other` to load, which must then not wait for it. */
  #waitsFor(id, other, seen = new Set()) {
    if (id === other) return true;
    const next = seen.has(id) ? [] : [...(this.records.get(id)?.waitsFor ?? [])];
    return next.some((waited) => this.#waitsFor(waited, other, seen.add(id)));
  }

  /** The module itself, whether or not it is mocked. */
  async load(id, from) {
    if (this.isExternal(id, from)) return this.#loadPackage(id);
    let record = this.records.get(id);
    if (record && (!record.loading || this.#waitsFor(id, from))) return record.exports;
    const waits = this.records.get(from)?.waitsFor.add(id);
    if (!record) {
      const added = (record = { exports: newExports(), waitsFor: new Set(), loading: undefined });
      this.records.set(id, added);
      added.loading = Promise.resolve()
        .then(() => this.#run(id, added.exports))
        .then(() => (added.loading = undefined));
    }
    try {
      await record.loading;
    } finally {
      waits?.delete(id);
    }
    return record.exports;
  }

  async #loadPackage(id) {
    if (!this.packages.has(id)) {
      const namespace = await importFrom(id, "/tree/node_modules/_");
      const isLeft = this.settings.keepsDefault || id.endsWith(".mjs") || !("default" in namespace);
      this.packages.set(id, isLeft ? namespace : withDefault(namespace));
    }
    return this.packages.get(id);
  }

  #language(path) {
    if (!/\.([cm]?ts|[jt]sx)$/.test(path)) return {};
    const { isOxc, jsx } = this.settings;
    const settings = {
      ...(isOxc && { jsx: "react-jsx" }),
      ...(isTypeScript(path) && compilerOptionsFor(path)),
      ...jsx,
    };
    const options = languageOptions(path, settings, "es5");
    if (options.jsx) options.jsx.development = true;
    return options;
  }

  async #run(id, exports) {
    const [path, query] = id.split("?");
    if (query === "raw") return void expose(exports, "default", () => files.text(path));
    if (path.endsWith(".json")) return this.#exposeAll(exports, JSON.parse(files.text(path)));
    if (!/\.[cm]?[jt]sx?$/.test(path) || /^(url|inline|worker)/.test(query)) throw lack(`Vite's loading of ${id}`);
    const unit = compile(path, {
      format: "module",
      parameters: COMMONJS_PARAMETERS,
      mocker: "vi",
      ...this.#language(path),
    });
    const dirname = files.directory(path);
    const meta = { url: builtin("url").fileHref(path), filename: path, dirname, env: metaEnv };
    for (const name of ["glob", "resolve"]) meta[name] = absent(`import.meta.${name}`);
    const untouched = {};
    const module = { exports: untouched };
    const context = { import: async (name) => this.import(`${name}`, id), meta };
    const { getters, setters, hoisted, run } = start(unit, context, [
      untouched,
      createRequire(path),
      module,
      path,
      dirname,
    ]);
    for (const [name, get] of getters) expose(exports, name, lenient(get));
    const link = async (request) => {
      const other = await this.import(request.specifier, id);
      setters[unit.requests.indexOf(request)](other);
      for (const name of request.exportsAll ? Object.keys(other) : []) {
        if (name !== "default" && !(name in exports)) expose(exports, name, () => other[name]);
      }
    };
    const first = unit.requests.filter((request) => hoisted.length > 0 && request.specifier === "vitest");
    for (const request of first) await link(request);
    for (const statement of hoisted) await statement();
    for (const request of unit.requests) if (!first.includes(request)) await link(request);
    await run();
    if (module.exports !== untouched || Object.keys(untouched).length > 0) this.#exposeAll(exports, module.exports);
  }

  #exposeAll(exports, value) {
    expose(exports, "default", () => value);
    for (const name of Object(value) === value && !Array.isArray(value) ? Object.keys(value) : [])
      expose(exports, name, () => value[name]);
  }
}

/** `import.meta.env`, which is `process.env` with three of its values as booleans. */
const BOOLEANS = ["DEV", "PROD", "SSR"];
const metaEnv = new Proxy(
  {},
  {
    get: (_, key) => (BOOLEANS.includes(String(key)) ? Boolean(process.env[String(key)]) : process.env[String(key)]),
    set: (_, key, value) => Reflect.set(process.env, key, BOOLEANS.includes(String(key)) ? (value ? "1" : "") : value),
    has: (_, key) => key in process.env,
    deleteProperty: (_, key) => Reflect.deleteProperty(process.env, key),
    ownKeys: () => Object.keys(process.env),
    getOwnPropertyDescriptor: (_, key) => Object.getOwnPropertyDescriptor(process.env, key),
  },
);

module.exports = { ModuleRunner, metaEnv, newExports };
