// How Node reads each kind of file, and how the loaders that compile TypeScript change that.
const { lack } = require("../lacks");
const { nodeMajor } = require("../task");
const { COMMONJS_PARAMETERS, compile, isTypeScript } = require("./compile");
const { isInPackages, packageOf, resolve } = require("./resolve");

/**
 * @typedef {object} Loader Stands for a package such as `tsx`, which cannot itself run here.
 * @property {(path: string) => boolean} compiles
 * @property {(path: string) => object} options What `compile` needs for a file's types and JSX.
 * @property {boolean} [hooksImports] Whether it also applies to `import`, and not only to `require`.
 * @property {boolean} [isBundler] Whether it finds files as a bundler does, and follows `paths`.
 */

/** What the command's options have set. @type {{ conditions: string[], loader?: Loader }} */
const settings = { conditions: [] };

/** @param {string} name @param {string} from @param {"import" | "require"} how */
function resolveAsNode(name, from, how) {
  const loader = isInPackages(from) ? undefined : settings.loader;
  const endings = how === "require" || loader?.isBundler ? Object.keys(require("./commonjs").Module._extensions) : [];
  const conditions = [how, "node", "node-addons", "module-sync", ...settings.conditions];
  const rules = {
    conditions,
    endings,
    findsTypeScript: loader?.isBundler || (how === "import" && loader?.hooksImports),
  };
  return (loader?.isBundler && require("./tsconfig").findByPaths(name, from, rules)) || resolve(name, from, rules);
}

/** @param {string} path @param {"import" | "require"} how @returns {"module" | "commonjs" | "detect"} */
function declaredFormat(path, how) {
  if (how === "require" && !/\.[cm]?[jt]sx?$/.test(path)) return "detect";
  if (/\.[cm][jt]s$/.test(path)) return path.at(-3) === "m" ? "module" : "commonjs";
  const { type } = packageOf(path).manifest;
  return type === "module" || type === "commonjs" ? type : "detect";
}

/**
 * @param {string} path @param {"import" | "require"} how @param {string} [source]
 * @returns {{ unit: import("./compile").Unit, isModule: boolean }} A unit may have requests and still
 *   not be a module, if a loader would have compiled it to CommonJS.
 */
function readAsNode(path, how, source = undefined) {
  const { loader } = settings;
  const format = declaredFormat(path, how);
  let language = {};
  if (
    loader?.compiles(path) &&
    !isInPackages(path) &&
    (loader.hooksImports || how === "require" || !isTypeScript(path))
  ) {
    language = loader.options(path);
    if (format !== "module" || (how === "require" && loader.isBundler)) {
      return {
        unit: compile(path, { format: "detect", parameters: COMMONJS_PARAMETERS, ...language }, source),
        isModule: false,
      };
    }
  } else if (isTypeScript(path) && (nodeMajor < 22 || path.endsWith("x") || isInPackages(path))) {
    // Mocha tries `require` after this error, as it does under Node.
    if (loader)
      throw Object.assign(new TypeError(`Unknown file extension for ${path}`), { code: "ERR_UNKNOWN_FILE_EXTENSION" });
    throw lack("TypeScript without a loader such as `tsx`");
  } else if (isTypeScript(path)) {
    language = { typescript: { keepsImports: true, onlyErases: true } };
  }
  if (format !== "module") {
    const unit = compile(path, { format, parameters: COMMONJS_PARAMETERS, ...language }, source);
    if (!unit.requests) return { unit, isModule: false };
  }
  return { unit: compile(path, { format: "module", parameters: "", ...language }, source), isModule: true };
}

module.exports = { readAsNode, resolveAsNode, settings };
