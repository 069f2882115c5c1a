// Reads Jest's options, and finds each project's test files.
const files = require("../../files");
const { lack } = require("../../lacks");
const { manifest } = require("../../modules/resolve");
const { addTask } = require("../../task");
const { matches } = require("../globs");
const { readOptions } = require("../options");
const { loadConfig, refuseUnsupported } = require("./config");
const { planTransforms } = require("./transforms");

const OPTIONS = {
  switches:
    "ci coverage runTestsByPath runInBand verbose silent colors cache forceExit detectOpenHandles passWithNoTests watchman noStackTrace",
  valued: "config bail env testEnvironment preset maxWorkers testNamePattern testTimeout",
  short: { c: "config", i: "runInBand", t: "testNamePattern", w: "maxWorkers" },
};
const FIRST_SUPPORTED = 27;

const inRoot = (config, path) => files.normalise(path.startsWith("/") ? path : `${config.rootDir}/${path}`);

function testFiles(config, isChosen) {
  const hasAny = (patterns, path) => [patterns ?? []].flat().some((pattern) => new RegExp(pattern).test(path));
  const all = config.roots
    .map((root) => inRoot(config, root))
    .filter(files.kind)
    .flatMap(files.filesBeneath);
  return [...new Set(all)].filter((path) => {
    if (!config.moduleFileExtensions.includes(path.split(".").at(-1)) || !isChosen(path)) return false;
    const isIgnored = hasAny(config.testPathIgnorePatterns, path) || hasAny(config.modulePathIgnorePatterns, path);
    return !isIgnored && (hasAny(config.testRegex, path) || matches(path, config.testMatch));
  });
}

/** The places that an entry of `projects` names. */
function expand(entry, config) {
  if (typeof entry !== "string" || !entry.includes("*")) return [entry];
  const all = files.filesBeneath(config.rootDir);
  return [...new Set([...all, ...all.map(files.directory)])].filter(
    (path) => matches(path, [inRoot(config, entry)]) && (!files.isFile(path) || /\.(c?js|mjs|ts|json)$/.test(path)),
  );
}

/** @param {string} home Jest's folder. @param {string[]} words */
async function plan(home, words) {
  const { options, others } = readOptions("Jest", words, OPTIONS);
  const { version } = manifest(home);
  const major = parseInt(version);
  if (major < FIRST_SUPPORTED) throw lack(`Jest ${version}`);
  if (options.preset) throw lack("Jest's option `--preset`");
  process.env.NODE_ENV ??= "test";
  const main = await loadConfig(options.config?.at(-1) ?? ".", files.place.cwd, major);
  if (options.bail) main.bail = options.bail.at(-1);
  refuseUnsupported(main, options.coverage);
  const entries = (main.projects ?? []).flatMap((entry) => expand(entry, main));
  const projects =
    entries.length > 0 ? await Promise.all(entries.map((entry) => loadConfig(entry, main.rootDir, major))) : [main];
  const isNamed = (path) => (word) =>
    options.runTestsByPath ? files.normalise(word) === path : new RegExp(word.replace(/^\.\//, ""), "i").test(path);
  const globalConfig = {
    maxConcurrency: main.maxConcurrency ?? 5,
    testNamePattern: options.testNamePattern?.at(-1),
    testTimeout: Number(options.testTimeout?.at(-1) ?? main.testTimeout) || undefined,
    updateSnapshot: (options.ci ?? process.env.CI) ? "none" : "new",
  };
  let count = 0;
  for (const config of projects) {
    const found = testFiles(config, (path) => others.length === 0 || others.some(isNamed(path)));
    if (found.length === 0) continue;
    if (config !== main) refuseUnsupported({ ...config, bail: 0 }, false);
    config.testEnvironment = (options.env ?? options.testEnvironment)?.at(-1) ?? config.testEnvironment;
    config.transforms = planTransforms(config);
    config.roots = config.roots.map((root) => inRoot(config, root));
    config.mockFiles = config.roots
      .filter(files.kind)
      .flatMap(files.filesBeneath)
      .filter((path) => path.includes("/__mocks__/"));
    for (const file of found) addTask({ runner: "jest", home, major, file, config, globalConfig });
    count += found.length;
  }
  if (count === 0 && !(options.passWithNoTests ?? main.passWithNoTests)) throw new Error("No tests found");
}

module.exports = { plan };
