// Reads the `tsconfig.json` that applies to a file.
const files = require("../files");
const { lack } = require("../lacks");
const { find, findFile, isRelative } = require("./resolve");

const RULES = { conditions: ["require", "node"], endings: [".json"] };
const configs = new Map();

/** JSON that may have comments and trailing commas. @param {string} path */
function readLooseJson(path) {
  const keepString = (_, string) => string ?? "";
  const bare = files.text(path).replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\//g, keepString);
  return JSON.parse(bare.replace(/("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])/g, keepString).trim() || "{}");
}

/** A config with what it extends. Its `baseUrl` and `pathsDir` are absolute. */
function read(path) {
  if (!configs.has(path)) {
    const dir = files.directory(path);
    const config = readLooseJson(path);
    const own = { ...config.compilerOptions };
    if (own.baseUrl) own.baseUrl = files.normalise(`${dir}/${own.baseUrl}`);
    if (own.paths) own.pathsDir = dir;
    const bases = [config.extends ?? []].flat().map((name) => {
      const base =
        find(`${name}/tsconfig.json`.replace(/\.json\/tsconfig.json$/, ".json"), path, RULES) ??
        find(name, path, RULES);
      if (!base) throw lack(`${name}, which ${path} extends`);
      return read(base).compilerOptions;
    });
    configs.set(path, { ...config, compilerOptions: Object.assign({}, ...bases, own) });
  }
  return configs.get(path);
}

/** The config among those that `path` refers to whose `include` has `file`. */
function referenceFor(path, file) {
  for (const reference of read(path).references ?? []) {
    const target = files.normalise(`${files.directory(path)}/${reference.path}`);
    const other = files.kind(target) === "d" ? `${target}/tsconfig.json` : target;
    if (!files.isFile(other)) continue;
    const covers = (pattern) => {
      const full = files.normalise(`${files.directory(other)}/${pattern}`);
      return require("../runners/globs").matches(file, [full, `${full}/**`]);
    };
    const { include = ["."], exclude = [] } = read(other);
    if (include.some(covers) && !exclude.some(covers)) return other;
  }
  return undefined;
}

/** @param {string} file @returns {Record<string, any>} */
function compilerOptionsFor(file) {
  const path = [...files.upwardsFrom(files.directory(file))].map((dir) => `${dir}/tsconfig.json`).find(files.isFile);
  return path ? read(referenceFor(path, file) ?? path).compilerOptions : {};
}

/**
 * What `compile` needs to know of a file's types and JSX.
 * @param {string} path @param {Record<string, any>} settings TypeScript's `compilerOptions`.
 * @param {string} defaultTarget The compiler's own `target`.
 */
function languageOptions(path, settings, defaultTarget) {
  const options = {};
  if (/\.[cm]?tsx?$/.test(path)) {
    const definesFields =
      settings.useDefineForClassFields ?? /^es(next|202[2-9]|20[3-9])/i.test(settings.target ?? defaultTarget);
    const keepsImports = Boolean(settings.verbatimModuleSyntax || settings.preserveValueImports);
    options.typescript = { assignsFields: !definesFields, keepsImports };
  }
  if (path.endsWith("x")) {
    const importSource = /^react-jsx/.test(settings.jsx) ? (settings.jsxImportSource ?? "react") : undefined;
    options.jsx = { importSource, factory: settings.jsxFactory, fragment: settings.jsxFragmentFactory };
  }
  return options;
}

/** The file that `paths` or `baseUrl` gives for a name. @param {import("./resolve").Rules} rules */
function findByPaths(name, from, rules) {
  if (isRelative(name)) return undefined;
  const { paths = {}, baseUrl, pathsDir } = compilerOptionsFor(from);
  const tried = Object.entries(paths).flatMap(([pattern, targets]) => {
    const [before, after] = pattern.split("*");
    if (after === undefined ? name !== pattern : !name.startsWith(before) || !name.endsWith(after)) return [];
    const middle = name.slice(before.length, name.length - (after?.length ?? 0));
    return targets.map((target) => `${baseUrl ?? pathsDir}/${target.replace("*", middle)}`);
  });
  if (baseUrl) tried.push(`${baseUrl}/${name}`);
  const found = tried.map((path) => findFile(path, rules)).find(Boolean);
  return found && files.realPath(found);
}

module.exports = { compilerOptionsFor, findByPaths, languageOptions, read, readLooseJson };
