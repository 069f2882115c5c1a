// Node's module resolution, for both `import` and `require`.
const files = require("./files");
const { builtin, isBuiltin } = require("./builtins");

const cache = Object.create(null);
const directory = (path) => path.slice(0, path.lastIndexOf("/"));

function normalise(path) {
  const parts = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

function* ancestors(path) {
  for (let dir = directory(path); dir !== ""; dir = directory(dir)) yield dir;
}

function manifest(dir) {
  const path = `${dir}/package.json`;
  return files.kind(path) === "file" ? load(path) : undefined;
}

/** The nearest package's directory and manifest. */
function scope(path) {
  for (const dir of ancestors(path)) {
    if (manifest(dir)) return { dir, ...manifest(dir) };
  }
  return {};
}

/** `import` needs the exact file, as in Node; `require` tries endings and an index. */
function findFile(path, how) {
  const main = how === "require" && files.kind(path) === "dir" ? manifest(path)?.main : undefined;
  const endings = how === "require" ? ["", ".js", ".json", "/index.js", "/index.json"] : [""];
  const roots = main ? [`${path}/${main}`, path] : [path];
  const tried = roots.flatMap((root) => endings.map((ending) => normalise(root + ending)));
  return tried.find((file) => files.kind(file) === "file");
}

/** Looks `subpath` up in a package's `exports` or `imports`. */
function mapped(table, subpath, how) {
  const target = (entry) => {
    if (typeof entry !== "object" || entry === null) return entry ?? undefined;
    const fits = (key) => Array.isArray(entry) || [how, "node", "default"].includes(key);
    return Object.keys(entry).filter(fits).map((key) => target(entry[key])).find(Boolean);
  };
  const hasSubpaths = typeof table === "object" && Object.keys(table).some((key) => /^[.#]/.test(key));
  const entries = hasSubpaths ? table : { ".": table };
  if (subpath in entries) return target(entries[subpath]);
  for (const key of Object.keys(entries).sort((a, b) => b.length - a.length)) {
    const [before, after] = key.split("*");
    if (after !== undefined && subpath.startsWith(before) && subpath.endsWith(after)) {
      const middle = subpath.slice(before.length, subpath.length - after.length);
      return target(entries[key])?.replaceAll("*", middle);
    }
  }
  return undefined;
}

function findPackage(from, name, how) {
  const inTable = (dir, table, subpath) => {
    const file = mapped(table, subpath, how);
    return file && findFile(`${dir}/${file}`, "import");
  };
  const own = scope(from);
  if (name.startsWith("#")) return inTable(own.dir, own.imports ?? {}, name);
  const [, packageName, rest] = name.match(/^((?:@[^/]+\/)?[^/]+)(.*)$/);
  if (own.name === packageName && own.exports) return inTable(own.dir, own.exports, `.${rest}`);
  for (const dir of ancestors(from)) {
    const root = `${dir}/node_modules/${packageName}`;
    if (files.kind(root) !== "dir") continue;
    const table = manifest(root)?.exports;
    return table ? inTable(root, table, `.${rest}`) : findFile(root + rest, rest ? how : "require");
  }
  return undefined;
}

function resolve(from, name, how) {
  if (isBuiltin(name)) return name.startsWith("node:") ? name : `node:${name}`;
  const path = name.replace(/^file:\/\//, "");
  const found = /^(\/|\.\.?(\/|$))/.test(path)
    ? findFile(path.startsWith("/") ? path : `${directory(from)}/${path}`, how)
    : findPackage(from, path, how);
  if (found) return found;
  const error = new Error(`Cannot find module '${name}' from ${from}`);
  throw Object.assign(error, { code: "MODULE_NOT_FOUND", isLoadError: true });
}

const source = (path) => files.text(path).replace(/^\uFEFF?(#!.*)?/, "");

function isModule(path) {
  if (/\.[cm]?tsx?$/.test(path)) throw require("./lacks").lack("TypeScript");
  if (!path.endsWith(".js")) return path.endsWith(".mjs");
  const { type } = scope(path);
  // With no type declared, Node too goes by the file's syntax.
  return type ? type === "module" : /^\s*(import\s*[\w{*"']|export\s)/m.test(source(path));
}

function createRequire(from) {
  const find = (name) => resolve(String(from).replace(/^file:\/\//, ""), name, "require");
  return Object.assign((name) => load(find(name)), { resolve: find, cache });
}

/** The exports of a built-in, a JSON file or a CommonJS module. */
function load(path) {
  if (path.startsWith("node:")) return builtin(path.slice("node:".length));
  if (path in cache) return cache[path].exports;
  const module = { id: path, filename: path, exports: {} };
  cache[path] = module;
  try {
    if (path.endsWith(".json")) module.exports = JSON.parse(source(path));
    else if (isModule(path)) throw require("./lacks").lack("`require` of an ES module");
    else run(module);
  } catch (error) {
    delete cache[path];
    if (error instanceof SyntaxError) Object.assign(error, { isLoadError: true });
    throw error;
  }
  return module.exports;
}

function run(module) {
  const path = module.filename;
  // Code made by `Function` has no name of its own that a relative `import()` could start from.
  const body = source(path).replace(/\bimport\((\s*["'])\./g, `import($1${directory(path)}/.`);
  const wrapper = new Function("exports", "require", "module", "__filename", "__dirname", body);
  wrapper.call(module.exports, module.exports, createRequire(path), module, path, directory(path));
}

/** The source that the engine compiles for an `import` of `path`. */
function asModule(path) {
  if (!path.startsWith("node:") && isModule(path)) {
    const meta = { url: `file://${encodeURI(path)}`, filename: path, dirname: directory(path) };
    return `Object.assign(import.meta, ${JSON.stringify(meta)});${source(path)}`;
  }
  const names = path.endsWith(".json") ? [] : Object.keys(Object(load(path)));
  const lines = names
    .filter((name) => name !== "default")
    .map((name, index) => {
      const quoted = JSON.stringify(name);
      return `const e${index} = all[${quoted}]; export { e${index} as ${quoted} };`;
    });
  return [`const all = __load(${JSON.stringify(path)}); export default all;`, ...lines].join("\n");
}

Object.defineProperty(globalThis, "__load", { value: load });

async function start(path) {
  if (isModule(path)) await import(path);
  else load(path);
}

module.exports = { asModule, createRequire, load, resolve, start };
