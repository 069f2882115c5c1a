// Works out what Jest's transformers would do to a file, so that the host can do the same.
const files = require("../../files");
const { lack, withholdVerdict } = require("../../lacks");
const { compilerOptionsFor, languageOptions, read } = require("../../modules/tsconfig");
const { babelOptions, babelPlan } = require("../babel");
const { refuseUnknown } = require("../options");

const ENDINGS = [".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"];

/**
 * @typedef {object} Transform
 * @property {string} pattern The files that it is for.
 * @property {Record<string, { options?: object, compilesModules?: boolean, lacks?: string }>} byEnding
 */

function tsJest(config, given) {
  const settings = { ...config.globals?.["ts-jest"], ...given };
  refuseUnknown("ts-jest's setting", settings, "tsconfig tsConfig diagnostics isolatedModules useESM");
  const tsconfig = settings.tsconfig ?? settings.tsConfig;
  const compilerOptions =
    typeof tsconfig === "string"
      ? read(files.normalise(tsconfig.startsWith("/") ? tsconfig : `${config.rootDir}/${tsconfig}`)).compilerOptions
      : { ...compilerOptionsFor(`${config.rootDir}/_`), ...tsconfig };
  const skipsTypes =
    settings.diagnostics === false ||
    settings.diagnostics?.warnOnly ||
    settings.isolatedModules ||
    compilerOptions.isolatedModules;
  if (!skipsTypes) withholdVerdict("ts-jest's check of the types");
  return (path) => ({ options: languageOptions(path, compilerOptions, "es2015"), compilesModules: true });
}

function transformerFor(entry, config) {
  const [name, settings] = [entry].flat();
  if (/(^|\/)ts-jest(\/|$)/.test(name)) return tsJest(config, settings);
  if (/(^|\/)babel-jest(\/|$)/.test(name)) {
    return (path) => {
      const plan = babelPlan(path, config.rootDir, settings);
      return { options: babelOptions(path, plan), compilesModules: plan.compilesModules };
    };
  }
  if (!name.includes("@swc/jest")) return () => ({ lacks: `Jest's transformer ${name}` });
  if (settings || files.isFile(`${config.rootDir}/.swcrc`)) return () => ({ lacks: "the settings of @swc/jest" });
  return (path) => ({ options: languageOptions(path, {}, "es2018"), compilesModules: true });
}

/** One file of each ending in the project stands for all of them. @returns {Transform[]} */
function planTransforms(config) {
  const all = files.filesBeneath(config.rootDir);
  if (
    all.some(
      (path) =>
        /\/\.babelrc[^/]*$/.test(path) &&
        files.directory(path) !== config.rootDir &&
        !files.isFile(`${files.directory(path)}/package.json`),
    )
  ) {
    throw lack("a Babel config for one folder");
  }
  return Object.entries(config.transform).map(([pattern, entry]) => {
    const transformer = transformerFor(entry, config);
    const endings = ENDINGS.filter((ending) =>
      all.some((path) => path.endsWith(ending) && new RegExp(pattern).test(path)),
    );
    return {
      pattern,
      byEnding: Object.fromEntries(endings.map((ending) => [ending, transformer(`${config.rootDir}/file${ending}`)])),
    };
  });
}

/** What `compile` needs for a file, beside its parameters. @param {string} path */
function optionsFor(path, { transforms, transformIgnorePatterns }) {
  const has = (pattern) => new RegExp(pattern).test(path);
  const transform = !transformIgnorePatterns.some(has) && transforms.find(({ pattern }) => has(pattern));
  if (!transform) return { format: "commonjs" };
  const { options, compilesModules, lacks } = transform.byEnding[path.slice(path.lastIndexOf("."))] ?? {
    lacks: `transforming ${path}`,
  };
  if (lacks) throw lack(lacks);
  return { format: compilesModules ? "detect" : "commonjs", mocker: "jest", ...options };
}

module.exports = { optionsFor, planTransforms };
