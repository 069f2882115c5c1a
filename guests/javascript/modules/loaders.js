// Stands in for the packages that compile TypeScript as Node loads it. They need native code, or
// would take minutes here, so the host compiles the files instead.
const files = require("../files");
const { absent, lack, withholdVerdict } = require("../lacks");
const { isTypeScript } = require("./compile");

const ENDINGS = [".ts", ".tsx", ".cts", ".mts"];
const PACKAGE =
  /\/node_modules\/(tsx|ts-node|esbuild-register|@babel\/register|@swc-node\/register|@swc\/register|babel-register)\/(.*)/;

const use = (loader, endings) => require("./commonjs").useLoader(loader, endings);

function typeScriptOptions(path, defaultTarget) {
  const { compilerOptionsFor, languageOptions } = require("./tsconfig");
  return languageOptions(path, compilerOptionsFor(`${files.place.cwd}/_`), defaultTarget);
}

function useTsNode(file, options = {}) {
  const project = files.firstFile(files.place.cwd, ["tsconfig.json"]);
  const settings = { ...(project && require("./tsconfig").read(project)["ts-node"]), ...options };
  if (process.env.TS_NODE_PROJECT || process.env.TS_NODE_COMPILER_OPTIONS || settings.project || settings.require) {
    throw lack("these settings of ts-node");
  }
  const skipsTypes =
    file.includes("transpile-only") ||
    settings.transpileOnly ||
    settings.swc ||
    /^(true|1)$/.test(process.env.TS_NODE_TRANSPILE_ONLY);
  if (!skipsTypes) withholdVerdict("ts-node's check of the types");
  use(
    {
      compiles: isTypeScript,
      options: (path) => typeScriptOptions(path, "es2020"),
      hooksImports: file.startsWith("esm"),
    },
    ENDINGS,
  );
}

function useBabel({ extensions = [".js", ".jsx", ".cjs", ".es6"], ...others } = {}) {
  const unknown = Object.keys(others).find((name) => !["cache", "ignore", "only"].includes(name));
  if (unknown) throw lack(`the option \`${unknown}\` of @babel/register`);
  const compiles = (path) => extensions.some((ending) => path.endsWith(ending));
  const { babelPlan, babelOptions } = require("../runners/babel");
  const plans = new Map();
  const options = (path) => {
    const kind = path.slice(path.lastIndexOf("."));
    if (!plans.has(kind)) plans.set(kind, babelPlan(path, files.place.cwd));
    if (!plans.get(kind).compilesModules) throw lack("@babel/register with no plugin for modules");
    return babelOptions(path, plans.get(kind));
  };
  use({ compiles, options }, extensions);
}

const used = new Map();

/** The exports of what stands for this file of a loader, which is then in use. @param {string} path */
function standInFor(path) {
  const [, name, file] = path.match(PACKAGE) ?? [];
  if (!name || file.includes("node_modules/") || file.endsWith(".json")) return undefined;
  if (!used.has(path)) used.set(path, start(name, file));
  return used.get(path);
}

function start(name, file) {
  if (name === "@babel/register") return useBabel() ?? Object.assign(useBabel, { default: useBabel });
  if (name === "ts-node" && file === "dist/index.js")
    return absent(name, { register: (options) => useTsNode(file, options) });
  if (name === "ts-node") useTsNode(file);
  else if (name !== "tsx") throw lack(`the loader ${name}`);
  else
    use(
      {
        compiles: (path) => /\.[cm]?[jt]sx?$/.test(path),
        options: (path) => typeScriptOptions(path, "esnext"),
        hooksImports: !file.includes("cjs/"),
        isBundler: true,
      },
      [...ENDINGS, ".jsx"],
    );
  return absent(name);
}

module.exports = { standInFor };
