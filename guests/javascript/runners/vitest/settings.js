// Checks a Vitest project's config, and picks from it what a test file's instance needs.
const files = require("../../files");
const { lack, withholdVerdict } = require("../../lacks");
const { refuseUnknown } = require("../options");
const { aliasList } = require("./config");

/** These go to Vitest's own code as they are. */
const PASSED_ON = `globals testTimeout hookTimeout retry env clearMocks mockReset restoreMocks unstubEnvs unstubGlobals fakeTimers
  allowOnly passWithNoTests testNamePattern maxConcurrency snapshotFormat snapshotSerializers chaiConfig expect sequence provide
  dangerouslyIgnoreUnhandledErrors setupFiles environment update`;
const READ =
  "include exclude dir root name alias typecheck projects workspace isolate pool poolOptions coverage server deps browser bail";
/** These change only what is printed, or how the work is spread. */
const HARMLESS = `watch reporters outputFile silent logHeapUsage slowTestThreshold css cache fileParallelism maxWorkers minWorkers
  maxThreads minThreads benchmark teardownTimeout forceRerunTriggers watchExclude watchTriggerPatterns onConsoleLog onStackTrace diff
  hideSkippedTests ui open api includeTaskLocation printConsoleTrace disableConsoleIntercept environmentOptions`;
const OF_VITE = `test plugins resolve ssr define esbuild oxc root build server optimizeDeps cacheDir publicDir base logLevel
  clearScreen css preview worker`;

/** JSON has no regular expressions. */
const encodePattern = (pattern) =>
  pattern instanceof RegExp ? { source: pattern.source, flags: pattern.flags } : pattern;
/** @returns {string | RegExp} */
const decodePattern = (pattern) => (pattern?.source ? new RegExp(pattern.source, pattern.flags) : pattern);

function refuseUnsupported({ test, ...vite }, root) {
  refuseUnknown("Vite's setting", vite, OF_VITE);
  refuseUnknown(
    "Vite's setting `resolve`, with",
    vite.resolve,
    "alias conditions externalConditions extensions tsconfigPaths dedupe",
  );
  refuseUnknown("Vite's setting `ssr`, with", vite.ssr, "resolve");
  refuseUnknown(
    "Vite's setting `esbuild`, with",
    vite.esbuild || {},
    "target jsx jsxFactory jsxFragment jsxImportSource jsxDev sourcemap keepNames",
  );
  refuseUnknown("Vite's setting `oxc`, with", vite.oxc || {}, "target jsx");
  refuseUnknown("Vitest's setting", test, `${PASSED_ON} ${READ} ${HARMLESS}`);
  refuseUnknown("Vitest's setting `server.deps`, with", test.server?.deps, "inline");
  refuseUnknown("Vitest's setting `deps`, with", test.deps, "inline interopDefault");
  const pools = Object.values(test.poolOptions ?? {});
  const dotEnv = [".env", ".env.local", ".env.test"].map((name) => `${root}/${name}`).filter(files.isFile);
  const refused = {
    "`isolate: false`": test.isolate === false || pools.some((pool) => pool.isolate === false),
    "`execArgv`": pools.some((pool) => pool.execArgv?.length > 0),
    [`pool \`${test.pool}\``]: !["forks", "threads", undefined].includes(test.pool),
    "browser mode": test.browser?.enabled,
    "`bail`": Number(test.bail) > 0,
    "`update`": test.update,
    "shuffled or custom order": test.sequence?.shuffle || test.sequence?.sequencer,
    "variables in a .env file": dotEnv.some((path) => /^\s*VITE_/m.test(files.text(path))),
    "alias with a function": [...aliasList(vite.resolve?.alias), ...aliasList(test.alias)].some(
      (it) => it["customResolver"] || typeof it.replacement !== "string",
    ),
  };
  const name = Object.keys(refused).find((key) => refused[key]);
  if (name) throw lack(`Vitest's ${name}`);
  if (test.typecheck?.enabled) withholdVerdict("Vitest's `typecheck`, which runs TypeScript's compiler");
}

/** What Vite's own settings say of JSX, as TypeScript's options. */
function jsxSettings({ esbuild, oxc }) {
  const { jsx, jsxImportSource, jsxFactory, jsxFragment } = esbuild || {};
  const {
    runtime = jsx,
    importSource = jsxImportSource,
    pragma = jsxFactory,
    pragmaFrag = jsxFragment,
  } = oxc?.jsx ?? {};
  const mode = runtime && (runtime === "automatic" ? "react-jsx" : "react");
  return { jsx: mode, jsxImportSource: importSource, jsxFactory: pragma, jsxFragmentFactory: pragmaFrag };
}

/** @param {Record<string, any>} config With `test`. @param {string} root */
function settingsFor(config, root) {
  refuseUnsupported(/** @type {any} */ (config), root);
  const { test, resolve = {}, ssr = {} } = config;
  const plugins = [config.plugins ?? []].flat(Infinity).filter(Boolean);
  const plugin = plugins.find((it) => !it.followsPaths);
  if (plugin) throw lack(`the Vite plugin ${plugin.name}`);
  const inline = test.server?.deps?.inline ?? test.deps?.inline ?? [];
  const passed = Object.fromEntries(PASSED_ON.split(/\s+/).map((name) => [name, test[name]]));
  return {
    test: { ...passed, testNamePattern: encodePattern(test.testNamePattern), name: test.name?.label ?? test.name },
    define: config.define ?? {},
    modules: {
      root,
      aliases: [...aliasList(test.alias), ...aliasList(resolve.alias)].map((it) => ({
        ...it,
        find: encodePattern(it.find),
      })),
      conditions: ["node", "development", ...(ssr.resolve?.conditions ?? []), ...(resolve.conditions ?? [])],
      endings: resolve.extensions,
      followsPaths: plugins.length > 0 || resolve.tsconfigPaths,
      inline: inline === true ? [""] : inline.map(encodePattern),
      jsx: jsxSettings(/** @type {any} */ (config)),
      keepsDefault: test.deps?.interopDefault === false,
    },
  };
}

module.exports = { decodePattern, settingsFor };
