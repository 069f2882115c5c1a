// `process`, with the events and the exit code by which a test file can fail.
const host = require("./host");
const { builtin } = require("./builtins");
const { guarded } = require("./lacks");
const loop = require("./loop");
const report = require("./report");
const tests = require("./tests");

const write = (text) => host("log", String(text)) ?? true;
const process = Object.assign(new (builtin("events"))(), {
  argv: ["node"],
  env: { HOME: "/tmp", TMPDIR: "/tmp" },
  platform: "linux",
  stdout: { write },
  stderr: { write },
  exitCode: undefined,
  cwd: () => "/tree",
  exit,
  nextTick: loop.nextTick,
  emitWarning: (warning) => console.warn(warning),
});
// These are ordinary listeners, as in Node, so a test may take them off and put its own in place.
process.on("uncaughtException", tests.blame);
process.on("unhandledRejection", tests.blame);

let isExiting = false;

/** Runs the `exit` handlers and ends the file. It does not return. */
function exit(code = process.exitCode) {
  process.exitCode = code;
  if (!isExiting) {
    isExiting = true;
    emitOrFail("exit", Number(code ?? 0));
  }
  const status = Number(process.exitCode ?? 0) & 255;
  if (tests.areUnfinished()) host("exit", String(status));
  if (status !== 0) report.failLate(new Error(`the process exited with code ${status}`));
  host("done");
}

/** Returns whether the event had a listener. One that throws fails the file. */
function emitOrFail(event, ...values) {
  try {
    return process.emit(event, ...values);
  } catch (error) {
    report.failLate(error);
    return true;
  }
}

function uncaught(error) {
  if (emitOrFail("uncaughtException", error, "uncaughtException")) return;
  report.failLate(error);
  exit(1);
}

module.exports = {
  process: guarded(process, "process."),
  beforeExit: () => emitOrFail("beforeExit", Number(process.exitCode ?? 0)),
  exit,
  uncaught,
  unhandled: (reason, promise) => emitOrFail("unhandledRejection", reason, promise) || uncaught(reason),
};
