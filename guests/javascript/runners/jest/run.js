// Runs one test file with the project's own jest-circus, `expect`, mocks, fake timers and snapshots.
const files = require("../../files");
const { absent, doubt, lack, onDemand, openScope } = require("../../lacks");
const { createRequire, replacements } = require("../../modules/commonjs");
const { builtin } = require("../../node/builtins");
const { ending, exit, exitEarly } = require("../../node/process");
const report = require("../../report");
const { nameOf, reportFile } = require("../json-report");
const { createJest } = require("./object");
const { Registry } = require("./registry");

/** Jest loads these at once, and needs them only to write snapshots or to measure coverage. */
const UNUSED = "@babel/core @babel/generator @babel/traverse @babel/types @jest/transform prettier synckit";
const STATUSES = { passed: "passed", failed: "failed" };

const titlesOf = (block) => (block.parent ? [...titlesOf(block.parent), block.name] : []);

/** jest-circus keeps the running test's name in an `AsyncLocalStorage`. This is right while one test runs at a time. */
class StorageForOneTest {
  #stores = [];

  run(store, work) {
    this.#stores.push(store);
    return Promise.resolve(work()).finally(() => this.#stores.splice(this.#stores.indexOf(store), 1));
  }

  getStore() {
    if (this.#stores.length > 1) doubt("telling concurrent tests apart");
    return this.#stores.at(-1);
  }
}

/** Returns `require` for the packages that Jest itself is made of. */
function ownPackages(home) {
  const within = (from, name) => createRequire(createRequire(from).resolve(name));
  const config = ["jest-cli", "jest-config"].reduce(
    (from, name) => createRequire(from).resolve(name),
    `${home}/package.json`,
  );
  for (const name of UNUSED.split(" ")) {
    const standIn = absent(name, { __esModule: true, default: absent(name) });
    replacements.set(name, () => standIn);
    replacements.set(`/tree/node_modules/${name}/lib/index.js`, () => standIn);
  }
  replacements.set("@jest/transform", () => ({
    createTranspilingRequire: async () => absent("Jest's `snapshotResolver`"),
  }));
  replacements.set(
    "micromatch",
    () => (paths, patterns) => paths.filter((path) => require("../globs").matches(path, patterns)),
  );
  for (const name of ["async_hooks", "node:async_hooks"])
    replacements.set(name, () => ({ AsyncLocalStorage: StorageForOneTest }));
  replacements.set("graceful-fs", () => builtin("fs"));
  return { fromConfig: createRequire(config), fromEnvironment: within(config, "jest-environment-node") };
}

function createEnvironment(fromEnvironment, config) {
  const moduleMocker = new (fromEnvironment("jest-mock").ModuleMocker)(globalThis);
  const environment = { global: globalThis, moduleMocker };
  const timerConfig = {
    idToRef: (id) => ({
      id,
      ref() {
        return this;
      },
      unref() {
        return this;
      },
    }),
    refToId: (timer) => timer?.id,
  };
  const settings = { config, global: globalThis, moduleMocker, timerConfig };
  onDemand(environment, "fakeTimers", () => new (fromEnvironment("@jest/fake-timers").LegacyFakeTimers)(settings));
  onDemand(
    environment,
    "fakeTimersModern",
    () => new (fromEnvironment("@jest/fake-timers").ModernFakeTimers)(settings),
  );
  onDemand(
    environment,
    "timers",
    () => environment[config.fakeTimers.legacyFakeTimers ? "fakeTimers" : "fakeTimersModern"],
  );
  // jest-circus keeps these before a test can replace them.
  const natives = {
    promise: Promise,
    now: Date.now.bind(Date),
    "read-file": builtin("fs").readFileSync,
    "write-file": builtin("fs").writeFileSync,
    "exists-file": builtin("fs").existsSync,
  };
  for (const [name, value] of Object.entries(natives)) globalThis[Symbol.for(`jest-native-${name}`)] = value;
  Object.defineProperty(globalThis, "jest-symbol-do-not-touch", { value: Symbol });
  return environment;
}

/** Gives each suite and test a scope while it runs. It returns the tests, in order, with what each lacked. */
function followTests(environment, file) {
  const [suites, scopes, tests] = [[], new Map(), new Map()];
  let checkWork;
  environment.handleTestEvent = ({ name, test }, state) => {
    if (name === "run_describe_start") suites.push(openScope(suites.at(-1)));
    if (name === "run_describe_finish") suites.pop().close();
    if (name === "test_start") {
      scopes.set(test, openScope(suites.at(-1)));
      checkWork = report.watchWork();
      report.begin(nameOf(file, titlesOf(test)));
    }
    if (name === "test_done") checkWork(test.timeout ?? state.testTimeout);
    if (["test_done", "test_skip", "test_todo"].includes(name)) tests.set(test, scopes.get(test)?.close());
  };
  return tests;
}

async function runFile({ file, home, major, config: written, globalConfig }) {
  const [, name = written.testEnvironment] =
    files
      .text(file)
      .match(/^\s*\/\*[^]*?\*\//)?.[0]
      .match(/@jest-environment\s+(\S+)/) ?? [];
  if (!/^(jest-environment-)?node$/.test(name)) throw lack(`Jest's environment ${name}`);
  const snapshotFormat = {
    ...(major >= 29 && { escapeString: false, printBasicPrototype: false }),
    ...written.snapshotFormat,
  };
  const config = {
    injectGlobals: true,
    snapshotSerializers: [],
    timers: "real",
    fakeTimers: {},
    ...written,
    snapshotFormat,
    testPath: file,
    id: "project",
    cwd: files.place.cwd,
  };
  Object.assign(globalThis, config.globals);
  process.env.JEST_WORKER_ID = "1";
  const { fromConfig, fromEnvironment } = ownPackages(home);
  const environment = createEnvironment(fromEnvironment, config);
  let globals;
  const jestFor = (from) => {
    let made;
    // Most modules never use theirs.
    return new Proxy(
      {},
      { get: (_, key) => (made ??= createJest(from, { registry, environment, config, major }))[key] },
    );
  };
  const registry = new Registry(config, {
    moduleMocker: environment.moduleMocker,
    jestFor,
    globalsFor: (from) => ({ ...globals, jest: jestFor(from) }),
  });
  const locate = (path) =>
    registry.find(path, `${config.rootDir}/_`) ?? registry.resolve(`./${path}`, `${config.rootDir}/_`);
  for (const key of ["setupFiles", "setupFilesAfterEnv", "snapshotSerializers"]) config[key] = config[key].map(locate);
  const runtime = {
    ...Object.fromEntries(
      ["clearAllMocks", "resetAllMocks", "restoreAllMocks"].map((method) => [
        method,
        () => environment.moduleMocker[method](),
      ]),
    ),
    enterTestCode() {},
    leaveTestCode() {},
    requireInternalModule: (path) => fromConfig(path),
    requireModule: (path) => registry.load(path),
    resetModules: () => registry.reset(),
    setGlobalsForRuntime: (given) => (globals = given),
    unstable_shouldLoadAsEsm: () => false,
  };
  for (const path of config.setupFiles) {
    const exported = registry.load(path);
    if (typeof exported === "function" && major >= 28) await exported();
  }
  const followed = followTests(environment, file);
  const circus = fromConfig("jest-circus/runner");
  const { testResults, testExecError } = await (circus.default ?? circus)(
    globalConfig,
    config,
    environment,
    runtime,
    file,
  );
  const lacksByName = new Map([...followed.keys()].map((test) => [nameOf(file, titlesOf(test)), []]));
  for (const [test, lacks] of followed) lacksByName.get(nameOf(file, titlesOf(test))).push(lacks);
  const tests = testResults.map(({ ancestorTitles, title, status, failureMessages: [stack = ""] }) => {
    const titles = [...ancestorTitles, title];
    const [, kind = "Error", message] = stack.replace(/\n {4}at .*/g, "").match(/^(?:(\w*Error): )?(.*)$/s);
    return {
      titles,
      status: STATUSES[status] ?? "skipped",
      error: { name: kind, message, stack },
      lacks: lacksByName.get(nameOf(file, titles))?.shift(),
    };
  });
  const failure = testExecError
    ? { ...testExecError, message: testExecError.stack }
    : tests.length === 0 && new Error("Your test suite must contain at least one test.");
  return { tests, failure };
}

/** @param {any} task */
async function start(task) {
  const usual = ending.exit;
  ending.exit = exitEarly(usual);
  const result = await runFile(task).catch((failure) => ({ tests: [], failure }));
  ending.exit = usual;
  exit(reportFile(task.file, result) ? 1 : 0);
}

module.exports = { start };
