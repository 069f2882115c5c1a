// The state that Vitest's own code expects its worker to have made.
const files = require("../../files");
const { builtin } = require("../../node/builtins");
const { metaEnv } = require("./modules");
const { decodePattern } = require("./settings");

/** Before Vitest 3, fake timers left everything else alone. */
const FAKED_AT_FIRST = [
  "setTimeout",
  "clearTimeout",
  "setImmediate",
  "clearImmediate",
  "setInterval",
  "clearInterval",
  "Date",
];

/** Snapshots are read from the tree. A new one is not written, and passes as it does natively. */
const snapshotEnvironment = {
  getVersion: () => "1",
  getHeader: () => "// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html",
  resolvePath: async (path) => path.replace(/[^/]+$/, "__snapshots__/$&.snap"),
  resolveRawPath: async (test, path) => builtin("path").resolve(files.directory(test), path),
  readSnapshotFile: async (path) => (files.isFile(path) ? files.text(path) : null),
  prepareDirectory: async () => {},
  saveSnapshotFile: async () => {},
  removeSnapshotFile: async () => {},
};

/** The project's settings, with Vitest's defaults. */
function configFor({ test, major, modules }) {
  const isCi = Boolean(process.env.CI);
  const pattern = decodePattern(test.testNamePattern);
  return {
    allowOnly: !isCi,
    experimental: { viteModuleRunner: true, importDurations: { limit: 0 } },
    hookTimeout: 10_000,
    isolate: true,
    maxConcurrency: 5,
    mode: "test",
    tags: [],
    testTimeout: 5000,
    ...test,
    expect: test.expect ?? {},
    fakeTimers: {
      loopLimit: 10_000,
      shouldClearNativeTimers: true,
      ...(major < 3 && { toFake: FAKED_AT_FIRST }),
      ...test.fakeTimers,
    },
    root: modules.root,
    sequence: { hooks: major < 2 ? "parallel" : "stack", setupFiles: "list", seed: 0, ...test.sequence },
    snapshotOptions: {
      updateSnapshot: isCi ? "none" : "new",
      expand: false,
      snapshotFormat: test.snapshotFormat ?? {},
      snapshotEnvironment,
    },
    testNamePattern: pattern && new RegExp(pattern),
  };
}

/** `vi.resetModules` and `vi.dynamicImportSettled` go through one of these, depending on the version. */
function moduleViews(runner) {
  const nodes = () =>
    new Map(
      [...runner.records].map(([id, { loading }]) => [
        id,
        {
          id,
          promise: loading,
          evaluated: !loading,
          importers: { clear: () => runner.records.delete(id) },
        },
      ]),
    );
  const forget = ({ id }) => runner.records.delete(id);
  return {
    moduleCache: {
      forEach: (each) => nodes().forEach(each),
      values: () => nodes().values(),
      invalidateModule: forget,
      delete: (id) => forget({ id }),
    },
    evaluatedModules: {
      get idToModuleMap() {
        return nodes();
      },
    },
    resolvingModules: new Set(),
  };
}

/** @param {Record<string, any>} task @param {import("./modules").ModuleRunner} runner */
function provideWorker(task, runner) {
  const config = configFor(/** @type {any} */ (task));
  const state = {
    ...moduleViews(runner),
    config,
    ctx: { pool: "forks", projectName: config.name, config },
    durations: { environment: 0, prepare: 0 },
    environment: { name: "node", transformMode: "ssr", viteEnvironment: "ssr" },
    filepath: task.file,
    metaEnv,
    onCancel: new Promise(() => {}),
    onCleanup() {},
    providedContext: config.provide ?? {},
    rpc: new Proxy({}, { get: (_, name) => (name === "then" ? undefined : async () => {}) }),
  };
  const required = { util: builtin("util"), timers: builtin("timers"), timersPromises: builtin("timers/promises") };
  for (const [name, value] of Object.entries({
    __vitest_worker__: state,
    __vitest_required__: required,
    __vitest_environment__: "node",
  })) {
    Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
  }
  const variables = {
    VITEST_POOL_ID: 1,
    VITEST_WORKER_ID: 1,
    MODE: "test",
    BASE_URL: "/",
    DEV: "1",
    PROD: "",
    SSR: "1",
  };
  Object.assign(process.env, variables, config.env);
  return config;
}

module.exports = { provideWorker };
