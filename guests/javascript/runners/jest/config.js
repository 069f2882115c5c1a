// Loads Jest's config, with its preset and defaults.
const files = require("../../files");
const { absent, lack, withholdVerdict } = require("../../lacks");
const { COMMONJS_PARAMETERS, compile } = require("../../modules/compile");
const { createRequire, replacements } = require("../../modules/commonjs");
const { importFrom } = require("../../modules/esm");
const { manifest } = require("../../modules/resolve");
const { refuseUnknown } = require("../options");

const CONFIG_FILES = ["js", "ts", "mjs", "cjs", "mts", "cts", "json"].map((ending) => `jest.config.${ending}`);
const FOLLOWED = `rootDir roots testMatch testRegex testPathIgnorePatterns modulePathIgnorePatterns testEnvironment preset projects
  transform transformIgnorePatterns moduleFileExtensions moduleNameMapper modulePaths moduleDirectories setupFiles
  setupFilesAfterEnv globals clearMocks resetMocks restoreMocks resetModules fakeTimers timers testTimeout maxConcurrency
  injectGlobals snapshotFormat snapshotSerializers testRunner displayName passWithNoTests bail automock`;
/** These change only what is printed, or how the work is spread. */
const HARMLESS = `collectCoverage collectCoverageFrom coverageDirectory coveragePathIgnorePatterns coverageProvider coverageReporters
  coverageThreshold verbose silent reporters notify notifyMode cache cacheDirectory maxWorkers watchPlugins watchman
  watchPathIgnorePatterns prettierPath testURL errorOnDeprecated slowTestThreshold detectOpenHandles forceExit
  workerIdleMemoryLimit workerThreads testLocationInResults extensionsToTreatAsEsm showSeed noStackTrace $schema name id`;
/** The files that each of ts-jest's presets compiles. */
const TS_JEST_PRESETS = {
  "": "^.+\\.tsx?$",
  "/presets/default": "^.+\\.tsx?$",
  "/presets/js-with-ts": "^.+\\.[tj]sx?$",
};

/** Stands for the helpers that ts-jest has for a config, since its own file loads TypeScript's compiler. */
const TS_JEST = {
  createDefaultPreset: (options = {}) => ({ transform: { [TS_JEST_PRESETS[""]]: ["ts-jest", options] } }),
};

async function exportsOf(path) {
  if (path.endsWith("/package.json")) return manifest(files.directory(path)).jest ?? {};
  replacements.set("ts-jest", () => absent("ts-jest", TS_JEST));
  if (/\.[cm]?ts$/.test(path)) {
    const module = { exports: {}, require: createRequire(path) };
    const unit = compile(path, { format: "detect", parameters: COMMONJS_PARAMETERS, typescript: {} });
    require("../../modules/interop").runAsCommonJs(unit, module, [
      module.exports,
      module.require,
      module,
      path,
      files.directory(path),
    ]);
    return module.exports["default"] ?? module.exports;
  }
  if (path.endsWith(".json")) return require("../../modules/tsconfig").readLooseJson(path);
  const { default: exported } = await importFrom(path, "/tree/node_modules/_");
  return exported?.__esModule ? exported.default : exported;
}

/** The config file for a file or folder. A folder's may be above it. */
function configFile(place) {
  if (files.isFile(place)) return place;
  const found = [...files.upwardsFrom(place)]
    .map((dir) => files.firstFile(dir, [...CONFIG_FILES, "package.json"]))
    .find(Boolean);
  if (!found) throw new Error(`Could not find a config file for Jest from ${place}`);
  return found;
}

function presetOf(name, rootDir) {
  const pattern = name.startsWith("ts-jest") && TS_JEST_PRESETS[name.slice("ts-jest".length)];
  if (pattern) return { transform: { [pattern]: "ts-jest" } };
  if (!/^(\.|<rootDir>)/.test(name)) throw lack(`Jest's preset ${name}`);
  const path = files.normalise(`${rootDir}/${name.replace("<rootDir>", ".")}`);
  return createRequire(`${rootDir}/_`)(files.isFile(path) ? path : `${path}/jest-preset`);
}

/** Puts in the preset, the defaults and `<rootDir>`. @returns {Record<string, any>} */
function complete(written, dir, major) {
  const rootDir = files.normalise(
    written.rootDir?.startsWith("/") ? written.rootDir : `${dir}/${(written.rootDir ?? ".").replace("<rootDir>", ".")}`,
  );
  const preset = written.preset ? presetOf(written.preset, rootDir) : {};
  const merged = { ...preset, ...written };
  for (const key of ["transform", "moduleNameMapper"])
    if (preset[key] && written[key]) merged[key] = { ...written[key], ...preset[key], ...written[key] };
  for (const key of ["setupFiles", "setupFilesAfterEnv"])
    merged[key] = [...(preset[key] ?? []), ...(written[key] ?? [])];
  const ending = major >= 30 ? "?([mc])[jt]s?(x)" : "[jt]s?(x)";
  const defaults = {
    moduleFileExtensions: ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "json"],
    roots: [rootDir],
    testEnvironment: major < 27 ? "jsdom" : "node",
    testMatch: merged.testRegex ? [] : [`**/__tests__/**/*.${ending}`, `**/?(*.)+(spec|test).${ending}`],
    testPathIgnorePatterns: ["/node_modules/"],
    transform: { "\\.[jt]sx?$": "babel-jest" },
    transformIgnorePatterns: ["/node_modules/"],
  };
  return JSON.parse(JSON.stringify({ ...defaults, ...merged, rootDir }).replaceAll("<rootDir>", rootDir));
}

/** @param {Record<string, any>} config @param {boolean} [hasCoverage] */
function refuseUnsupported(config, hasCoverage = config.collectCoverage) {
  refuseUnknown("Jest's setting", config, `${FOLLOWED} ${HARMLESS}`);
  if (config.automock) throw lack("Jest's setting `automock`");
  if (Number(config.bail) > 0) throw lack("Jest's setting `bail`");
  if (config.testRunner && !config.testRunner.includes("jest-circus")) throw lack(`Jest's runner ${config.testRunner}`);
  if (hasCoverage && config.coverageThreshold) withholdVerdict("Jest's thresholds for coverage");
}

/** The config at a file or folder, or the one that is given. @param {string | object} entry */
async function loadConfig(entry, dir, major) {
  if (typeof entry !== "string") return complete(entry, dir, major);
  if (entry.startsWith("{")) return complete(JSON.parse(entry), dir, major);
  const path = configFile(files.normalise(entry.startsWith("/") ? entry : `${dir}/${entry}`));
  const exported = await exportsOf(path);
  return complete(await (typeof exported === "function" ? exported() : exported), files.directory(path), major);
}

module.exports = { loadConfig, refuseUnsupported };
