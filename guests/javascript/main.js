// Runs one test file until nothing keeps it alive, and answers the host's hooks.
const host = require("./host");
const loop = require("./loop");
const modules = require("./modules");
const { beforeExit, exit, uncaught, unhandled } = require("./process");
const report = require("./report");
const tests = require("./tests");

const [, seed] = JSON.parse(host("start"));
require("./globals").install(seed);

const rejections = new Map();
let isLoaded = false;
let loadError;
/** Whether `beforeExit` has been emitted since the loop last had work. */
let hasWarned = false;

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
  } else if (loop.runNext(uncaught) || tests.failStalled()) {
    hasWarned = false;
  } else if (!hasWarned) {
    hasWarned = true;
    loop.current.owner = undefined;
    beforeExit();
  } else if (isLoaded) {
    exit();
  } else {
    loadError = tests.STALLED;
  }
}

const hooks = {
  resolve: (from, name) => modules.resolve(from, name, "import"),
  load: modules.asModule,
  rejected: (promise, reason) => void rejections.set(promise, { reason, owner: loop.current.owner }),
  handled: (promise) => void rejections.delete(promise),
  uncaught,
  /** Returns why the file could not be loaded, or nothing to be called again. */
  idle: () => loadError ?? step(),
};

Object.defineProperty(globalThis, "__hooks", {
  value: (name, ...values) => hooks[name](...values) ?? "",
});

modules.start(`/tree/${report.file}`).then(
  () => (isLoaded = true),
  (error) => (loadError = report.describeError(error) || "it threw an empty error"),
);
loop.runTicks(uncaught);
