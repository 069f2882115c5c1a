// Node's module resolution, with the changes that bundlers and test runners make to it.
const files = require("../files");
const { lack } = require("../lacks");
const { isBuiltin } = require("../node/builtins");
const { packageFolder, task } = require("../task");

/**
 * @typedef {object} Rules
 * @property {string[]} conditions Those of `exports` and `imports` that hold, beside `default`.
 * @property {string[]} endings What a path may leave out. With none, a path must name its file.
 * @property {boolean} [findsTypeScript] Whether `./a.js` may stand for `./a.ts`.
 * @property {string[]} [folders] Where else packages may be.
 */

const MAIN_RULES = { conditions: [], endings: [".js", ".json"] };
const TYPESCRIPT_FOR = { ".js": [".ts", ".tsx"], ".jsx": [".tsx"], ".mjs": [".mts"], ".cjs": [".cts"] };
const COMPILED = new Map(task.compiled?.map((path) => [packageFolder(path) ?? path, path]));
const manifests = new Map();

const loadError = (code, message) => Object.assign(new Error(message), { code, isLoadError: true });
const isRelative = (name) => /^(\/|\.\.?(\/|$))/.test(name);
const isInPackages = (path) => path.includes("/node_modules/");

/** The `package.json` in `dir`, if there is one. */
function manifest(dir) {
  if (!manifests.has(dir) || dir.startsWith("/tmp")) {
    const path = `${dir}/package.json`;
    manifests.set(dir, files.isFile(path) ? JSON.parse(files.text(files.realPath(path))) : undefined);
  }
  return manifests.get(dir);
}

/** The folder and manifest of the package that holds a file. @returns {{ dir?: string, manifest: any }} */
function packageOf(path) {
  for (const dir of files.upwardsFrom(files.directory(path))) {
    if (manifest(dir)) return { dir, manifest: manifest(dir) };
  }
  return { manifest: {} };
}

/** @param {string} path @param {Rules} rules */
function asFile(path, { endings, findsTypeScript }) {
  const [, stem, ending] = (findsTypeScript && path.match(/^(.*)(\.[cm]?jsx?)$/)) || [];
  const swapped = (TYPESCRIPT_FOR[ending] ?? []).map((other) => stem + other);
  return [path, ...swapped, ...endings.map((added) => path + added)].find(files.isFile);
}

/** @param {string} dir @param {Rules} rules */
function asFolder(dir, rules) {
  if (files.kind(dir) !== "d") return undefined;
  const index = (folder) => rules.endings.map((ending) => `${folder}/index${ending}`).find(files.isFile);
  const main = manifest(dir)?.main;
  return (typeof main === "string" && (asFile(`${dir}/${main}`, rules) ?? index(`${dir}/${main}`))) || index(dir);
}

/** The file that an absolute path stands for. @param {string} path @param {Rules} rules @returns {string | undefined} */
function findFile(path, rules) {
  const found = /\/\.{0,2}$/.test(path) ? undefined : asFile(path, rules);
  return found ?? (rules.endings.length > 0 ? asFolder(files.normalise(path), rules) : undefined);
}

/** The first target whose conditions hold. `null` means that the package hides it. */
function chooseTarget(entry, conditions) {
  if (typeof entry !== "object" || entry === null) return entry;
  for (const [key, inner] of Object.entries(entry)) {
    const holds = Array.isArray(entry) || key === "default" || conditions.includes(key);
    const target = holds ? chooseTarget(inner, conditions) : undefined;
    if (target !== undefined) return target;
  }
  return undefined;
}

/** Looks `subpath` up in a package's `exports` or `imports`. */
function lookUp(table, subpath, conditions) {
  const hasSubpaths = typeof table === "object" && Object.keys(table).some((key) => /^[.#]/.test(key));
  const entries = hasSubpaths ? table : { ".": table };
  if (Object.hasOwn(entries, subpath)) return chooseTarget(entries[subpath], conditions);
  const patterns = Object.keys(entries).filter((key) => key.includes("*"));
  for (const key of patterns.sort((a, b) => b.indexOf("*") - a.indexOf("*") || b.length - a.length)) {
    const [before, after] = key.split("*");
    if (subpath.length >= key.length && subpath.startsWith(before) && subpath.endsWith(after)) {
      return chooseTarget(entries[key], conditions)?.replaceAll(
        "*",
        subpath.slice(before.length, subpath.length - after.length),
      );
    }
  }
  return undefined;
}

function findInTable(dir, key, subpath, rules) {
  const target = lookUp(manifest(dir)[key], subpath, rules.conditions);
  if (!target) {
    const code = key === "exports" ? "ERR_PACKAGE_PATH_NOT_EXPORTED" : "ERR_PACKAGE_IMPORT_NOT_DEFINED";
    throw loadError(code, `Package subpath '${subpath}' is not defined by "${key}" in ${dir}/package.json`);
  }
  if (!isRelative(target)) return find(target, `${dir}/package.json`, rules);
  return asFile(`${dir}/${target}`, { ...rules, endings: [] });
}

/** @param {string} name @param {string} from @param {Rules} rules */
function findPackage(name, from, rules) {
  const own = packageOf(from);
  if (name.startsWith("#")) return own.manifest.imports && findInTable(own.dir, "imports", name, rules);
  const [, packageName, rest] = name.match(/^((?:@[^/]+\/)?[^/]*)(.*)$/s);
  if (own.manifest.name === packageName && own.manifest.exports)
    return findInTable(own.dir, "exports", `.${rest}`, rules);
  const above = [...files.upwardsFrom(files.directory(from))].map((dir) => `${dir}/node_modules`);
  for (const folder of [...above, ...(rules.folders ?? [])]) {
    if (!files.kind(folder)) continue;
    const root = `${folder}/${packageName}`;
    if (manifest(root)?.exports) return findInTable(root, "exports", `.${rest}`, rules);
    const found = findFile(root + rest, rules) ?? (rest ? undefined : asFolder(root, MAIN_RULES));
    if (found) return found;
  }
  return undefined;
}

/** The real path of what `from` calls `name`, or `node:` and a built-in's name, or nothing. */
function find(name, from, rules) {
  if (isBuiltin(name)) return name.startsWith("node:") ? name : `node:${name}`;
  if (/^(node|data|https?):/.test(name)) throw lack(`the module \`${name.slice(0, 40)}\``);
  const path = name.startsWith("file://") ? decodeURIComponent(name.slice("file://".length)) : name;
  const found = isRelative(path)
    ? findFile(path.startsWith("/") ? path : `${files.directory(from)}/${path}`, rules)
    : findPackage(path, from, rules);
  if (found?.startsWith("node:")) return found;
  const real = found && files.realPath(found);
  const compiled = COMPILED.get(packageFolder(real ?? `node_modules/${name}/`));
  if (compiled || path.endsWith(".node")) throw lack(`the compiled code in ${compiled ?? name}`);
  return real;
}

/** @param {string} name @param {string} from @param {Rules} rules @returns {string} */
function resolve(name, from, rules) {
  const found = find(name, from, rules);
  if (found) return found;
  if (!rules.conditions.includes("import"))
    throw loadError("MODULE_NOT_FOUND", `Cannot find module '${name}'\nRequire stack:\n- ${from}`);
  throw loadError(
    "ERR_MODULE_NOT_FOUND",
    `Cannot find ${isRelative(name) ? "module" : "package"} '${name}' imported from ${from}`,
  );
}

module.exports = { find, findFile, isInPackages, isRelative, loadError, manifest, packageOf, resolve };
