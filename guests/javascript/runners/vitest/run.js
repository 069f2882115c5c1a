// Runs one test file with the project's own Vitest: its runner, `expect`, `vi` and snapshots.
const files = require("../../files");
const host = require("../../host");
const { lack, openScope } = require("../../lacks");
const { timers } = require("../../loop");
const { importFrom } = require("../../modules/esm");
const { find, manifest } = require("../../modules/resolve");
const { exit } = require("../../node/process");
const report = require("../../report");
const { nameOf, reportFile } = require("../json-report");
const { createMocker } = require("./mocker");
const { ModuleRunner } = require("./modules");
const { decodePattern } = require("./settings");
const { provideWorker } = require("./worker");

const GLOBALS = `suite test describe it chai expect assert expectTypeOf assertType vitest vi beforeAll afterAll beforeEach afterEach
  aroundAll aroundEach onTestFinished onTestFailed`;
const DAY = 24 * 60 * 60 * 1000;
const STATUSES = { pass: "passed", fail: "failed" };
const RULES = { conditions: ["node", "import"], endings: [] };

const titlesOf = (task) => (task && task.filepath === undefined ? [...titlesOf(task.suite), task.name] : []);
const testsWithin = (task) => task.tasks?.flatMap(testsWithin) ?? [task];

/** Gives each suite and test a scope while it runs. Returns what a test lacked, or else the suite around it. */
function followLacks(runner, file) {
  const [scopes, lacks] = [new Map(), new Map()];
  const parentOf = (task) => (task.filepath === undefined ? (task.suite ?? task.file) : undefined);
  let checkWork;
  const leave = (task) => scopes.has(task) && !lacks.has(task) && lacks.set(task, scopes.get(task).close());
  function enter(task) {
    // Vitest does not say when a test that skips itself has ended.
    for (const other of parentOf(task)?.tasks ?? []) if (other.mode === "skip") leave(other);
    if (task.mode === "skip" || task.mode === "todo") return;
    scopes.set(task, openScope(scopes.get(parentOf(task))));
    checkWork = report.watchWork();
    report.begin(task.tasks ? undefined : nameOf(file, titlesOf(task)));
  }
  function leaveTest(test) {
    checkWork(test.timeout ?? runner.config.testTimeout);
    leave(test);
  }
  const added = { onBeforeRunSuite: enter, onBeforeRunTask: enter, onAfterRunTask: leaveTest, onAfterRunSuite: leave };
  for (const [name, follow] of Object.entries(added)) {
    const original = runner[name];
    runner[name] = (task, ...rest) => (follow(task), original?.call(runner, task, ...rest));
  }
  const lacksOf = (task) => task && (lacks.get(task) ?? scopes.get(task)?.lacks() ?? lacksOf(parentOf(task)));
  return lacksOf;
}

/** Returns the errors that nothing else handles, as they come. Each fails the run. */
function collectUnhandled() {
  const errors = [];
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    process.on(event, (error) => process.listeners(/** @type {any} */ (event)).length === 1 && errors.push(error));
  }
  process.exit = (code = 0) => {
    throw new Error(`process.exit unexpectedly called with "${code}"`);
  };
  return errors;
}

function applyDefines(defines) {
  for (const [name, text] of Object.entries(defines)) {
    const value = typeof text === "string" ? (0, eval)(`(${text})`) : text;
    const [, variable] = name.match(/^(?:process|import\.meta)\.env\.(\w+)$/) ?? [];
    if (variable) process.env[variable] = value;
    else if (!name.includes(".")) globalThis[name] = value;
    else if (name !== "import.meta.vitest") throw lack(`Vite's \`define\` of ${name}`);
  }
}

async function runFile(task) {
  const { file, home, major, modules } = task;
  const from = `${home}/package.json`;
  const [, environment = task.test.environment ?? "node"] =
    files.text(file).match(/@(?:vitest|jest)-environment\s+([\w-]+)/) ?? [];
  if (environment !== "node") throw lack(`Vitest's environment ${environment}`);
  if (major > 4 || !find("@vitest/runner", from, RULES)) throw lack(`Vitest ${manifest(home).version}`);
  const vite = find("vite/package.json", from, RULES);
  const loader = new ModuleRunner({
    ...modules,
    aliases: modules.aliases.map((alias) => ({ ...alias, find: decodePattern(alias.find) })),
    inline: modules.inline.map(decodePattern),
    isOxc: Boolean(vite) && parseInt(manifest(files.directory(vite)).version) >= 8,
    vitest: find("vitest", from, RULES),
  });
  const config = provideWorker(task, loader);
  const locate = (name) =>
    loader.find(name, `${modules.root}/_`) ?? loader.find(`./${name}`, `${modules.root}/_`) ?? name;
  config.setupFiles = [config.setupFiles ?? []].flat().map(locate);
  applyDefines(task.define);

  const vitest = await importFrom("vitest", from);
  const utilities = await importFrom(major < 4 ? "@vitest/utils" : "@vitest/utils/timers", from);
  utilities.setSafeTimers();
  const mocker = find("@vitest/mocker", from, RULES) && (await importFrom("@vitest/mocker", from));
  Object.defineProperty(globalThis, "__vitest_mocker__", {
    value: createMocker(loader, { spy: await importFrom("@vitest/spy", from), mocker }),
  });
  if (config.globals) for (const name of GLOBALS.split(/\s+/)) if (name in vitest) globalThis[name] = vitest[name];
  Object.assign(vitest.chai.config, config.chaiConfig);
  for (const name of config.snapshotSerializers ?? [])
    vitest.expect.addSnapshotSerializer((await loader.importFile(locate(name))).default);

  const Runner = vitest.TestRunner ?? (await importFrom("vitest/runners", from)).VitestTestRunner;
  const runner = new Runner(config);
  runner.importFile = (path) => loader.importFile(path);
  runner.trace &&= (name, attributes, work) => (work ?? attributes)();
  const lacksOf = followLacks(runner, file);
  const [result] = await (await importFrom("@vitest/runner", from)).startTests([file], runner);
  const tests = testsWithin(result).map((test) => ({
    titles: titlesOf(test),
    status: STATUSES[test.result?.state] ?? "skipped",
    error: test.result?.errors?.[0],
    lacks: lacksOf(test),
  }));
  const suiteErrors = (suite) => [...(suite.result?.errors ?? []), ...(suite.tasks ?? []).flatMap(suiteErrors)];
  return {
    tests,
    failure: result.result?.state === "fail" ? (suiteErrors(result)[0] ?? new Error("the file failed")) : undefined,
  };
}

/** @param {Record<string, any>} task */
async function start(task) {
  const unhandled = collectUnhandled();
  // The timer of a test's timeout does not keep a worker alive. Natively, its link to Vitest does.
  timers.setTimeout(() => {}, DAY);
  const result = await runFile(task).catch((failure) => ({ tests: [], failure }));
  await new Promise((resolve) => timers.setTimeout(resolve));
  const hasFailed = reportFile(task.file, result);
  const counted = task.test.dangerouslyIgnoreUnhandledErrors ? [] : unhandled;
  for (const error of counted) host("log", `Unhandled error: ${report.describeError(error)}\n`);
  exit(hasFailed || counted.length > 0 ? 1 : 0);
}

module.exports = { start };
