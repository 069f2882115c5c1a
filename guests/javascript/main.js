// Starts this instance's runner, runs the event loop until nothing keeps it alive, and answers the
// host's hooks.
const { lack } = require("./lacks");
const loop = require("./loop");
const { beforeExit, exit, uncaught, unhandled } = require("./node/process");
const report = require("./report");
const { task } = require("./task");

require("./globals").install();

/**
 * @typedef {object} Runner
 * @property {(task: any) => Promise<void>} start It rejects if the tests cannot be loaded.
 * @property {() => boolean} [failStalled] Fails a test that waits for nothing, if there is one.
 */

/** @type {Record<string, () => Runner>} */
const RUNNERS = {
  file: () => require("./runners/node-test/run"),
  jest: () => require("./runners/jest/run"),
  mocha: () => require("./runners/mocha/run"),
  plan: () => require("./runners/plan"),
  program: () => require("./runners/program"),
  vitest: () => require("./runners/vitest/run"),
};
const runner = RUNNERS[task.runner]();

const rejections = new Map();
let isLoaded = false;
let loadError;
/** Whether `beforeExit` has been emitted since the loop last had work. */
let hasWarned = false;

function failToLoad(message) {
  loadError = message || "it threw an empty error";
  report.begin(undefined);
  report.explainFailure();
}

/** Does the next thing that Node does when no promise job is left. */
function step() {
  if (loop.runTicks(uncaught)) return;
  if (rejections.size > 0) {
    const found = [...rejections];
    rejections.clear();
    for (const [promise, { reason, owner }] of found) {
      loop.current.owner = owner;
      unhandled(reason, promise);
    }
  } else if (loop.runNext(uncaught) || runner.failStalled?.()) {
    hasWarned = false;
  } else if (!hasWarned) {
    hasWarned = true;
    loop.current.owner = undefined;
    beforeExit();
  } else if (isLoaded) {
    exit();
  } else {
    failToLoad(loop.STALLED);
  }
}

const hooks = {
  import() {
    throw lack("`import()` in code that is made from a string");
  },
  rejected: (promise, reason) => void rejections.set(promise, { reason, owner: loop.current.owner }),
  handled: (promise) => void rejections.delete(promise),
  uncaught,
  /** Returns why the tests could not be loaded, or nothing to be called again. */
  idle: () => loadError ?? step(),
};

Object.defineProperty(globalThis, "__hooks", {
  value: (name, ...values) => hooks[name](...values) ?? "",
});

runner.start(task).then(
  () => (isLoaded = true),
  (error) => {
    console.error(error?.stack ?? error);
    failToLoad(report.describeError(error));
  },
);
loop.runTicks(uncaught);
