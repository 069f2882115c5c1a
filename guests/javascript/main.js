// Runs one test file, and answers the host's hooks.
const host = require("./host");
const loop = require("./loop");
const modules = require("./modules");
const tests = require("./tests");

const [[file], seed] = JSON.parse(host("start"));
require("./globals").install(seed);

const rejections = new Map();
/** Set when the file is done with: why it could not be loaded, or nothing. */
let problem;

const hooks = {
  resolve: (from, name) => modules.resolve(from, name, "import"),
  load: modules.asModule,
  rejected: (promise, reason) => rejections.set(promise, reason),
  handled: (promise) => rejections.delete(promise),
  uncaught,
  /** Called whenever no promise job is left. */
  idle() {
    const unhandled = [...rejections.values()];
    rejections.clear();
    if (problem !== undefined) return `done:${problem}`;
    unhandled.forEach(uncaught);
    if (unhandled.length === 0 && !loop.runNextTimer(uncaught)) {
      uncaught(new Error("it waits on a promise that nothing will settle"));
    }
    return "busy";
  },
};

function uncaught(error) {
  if (!tests.interrupt(error)) problem ??= tests.describeError(error);
}

Object.defineProperty(globalThis, "__hooks", {
  value: (name, ...values) => hooks[name](...values) ?? "",
});

modules
  .start(`/tree/${file}`)
  .then(() => tests.run(file))
  .then(
    () => (problem ??= ""),
    (error) => (problem ??= tests.describeError(error)),
  );
