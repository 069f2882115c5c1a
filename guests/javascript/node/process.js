// `process`, with the events and the exit code by which a run can fail.
const files = require("../files");
const host = require("../host");
const { absent, lack, withAbsent } = require("../lacks");
const loop = require("../loop");
const report = require("../report");
const { nodeMajor, task } = require("../task");
const { builtin, isBuiltin } = require("./builtins");

const ABSENT = `dlopen getActiveResourcesInfo loadEnvFile cpuUsage resourceUsage memoryUsage kill openStdin abort report
  setUncaughtExceptionCaptureCallback hasUncaughtExceptionCaptureCallback setuid setgid getgroups geteuid getegid reallyExit
  constrainedMemory availableMemory`;
/** Mocha asks which of its options are for Node. */
const NODE_FLAGS =
  /^(--)?(conditions|enable-source-maps|(experimental|expose|trace|preserve|stack)[-_].*|.*-deprecation|import|loader|max[-_]old[-_]space[-_]size|(no-)?(warnings|deprecation)|unhandled-rejections)$/;
const EventEmitter = builtin("events");
const now = performance.now.bind(performance);
/** A version that has all that its series ever got. */
const version = `${nodeMajor}.99.0`;

/** A runner may replace these. */
const ending = {
  /** @param {number} status It does not return. */
  exit(status) {
    if (status !== 0) report.explainFailure();
    host("exit", String(status));
  },
  /** @param {any} error No listener took it. */
  fail(error) {
    host("log", `${error?.stack ?? report.describeError(error)}\n`);
    process.exitCode = 1;
  },
};

/** Wraps `ending.exit` for the time in which tests are yet to run. The host then takes an exit for a crash. */
const exitEarly = (exit) => (status) => {
  report.explainFailure();
  report.beginIfIdle("(between its tests)");
  exit(status);
};

function outputStream(fd) {
  function write(text, ...rest) {
    host("log", typeof text === "string" ? text : new TextDecoder().decode(text));
    if (typeof rest.at(-1) === "function") loop.nextTick(rest.at(-1));
    return true;
  }
  const stream = Object.assign(new EventEmitter(), { fd, write, writable: true, writableLength: 0, bufferSize: 0 });
  return withAbsent(stream, "process.stdout.", "cork uncork destroy end pipe ref unref setDefaultEncoding setEncoding");
}

/** As in Node, each value becomes a string. */
function variables() {
  const set = (values, name, value) => {
    if (name === "TZ" && !/^(Etc\/)?(UTC|GMT)$/i.test(value)) throw lack(`the time zone ${value}`);
    return Reflect.set(values, name, `${value}`);
  };
  return new Proxy({ HOME: "/tmp", TMPDIR: "/tmp", ...task.env }, { set });
}

function hrtime([seconds, nanoseconds] = [0, 0]) {
  const passed = Math.round(now() * 1e6) - seconds * 1e9 - nanoseconds;
  return [Math.floor(passed / 1e9), passed % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(now() * 1e6));

function chdir(dir) {
  files.list(dir);
  files.place.cwd = files.realPath(dir);
}

function emitWarning(warning, options, code) {
  const details = typeof options === "object" ? { name: options.type, code: options.code } : { name: options, code };
  const error =
    typeof warning === "string"
      ? Object.assign(new Error(warning), details, { name: details.name ?? "Warning" })
      : warning;
  loop.nextTick(() => process.emit("warning", error));
}

const process = Object.assign(new EventEmitter(), {
  [Symbol.toStringTag]: "process",
  allowedNodeEnvironmentFlags: { has: (flag) => NODE_FLAGS.test(flag) },
  arch: "x64",
  argv: ["/usr/bin/node"],
  argv0: "node",
  config: { variables: {} },
  env: variables(),
  execArgv: [],
  execPath: "/usr/bin/node",
  exitCode: undefined,
  features: { require_module: true },
  pid: 2,
  platform: "linux",
  ppid: 1,
  release: { name: "node" },
  stderr: outputStream(2),
  stdin: absent("process.stdin", { isTTY: undefined, fd: 0 }),
  stdout: outputStream(1),
  title: "node",
  version: `v${version}`,
  versions: { node: version, v8: "11.3.244.8" },
  binding: (name) => (name === "util" ? { ...builtin("util/types") } : absent(`process.binding("${name}")`)),
  chdir,
  cwd: () => files.place.cwd,
  emitWarning,
  exit,
  getBuiltinModule: (name) => (isBuiltin(name) ? builtin(name.replace(/^node:/, "")) : undefined),
  getgid: () => 1000,
  getuid: () => 1000,
  hrtime,
  nextTick: loop.nextTick,
  setSourceMapsEnabled() {},
  umask: () => 0o22,
  uptime: () => now() / 1000,
});
withAbsent(process, "process.", ABSENT);

let isExiting = false;

/** Runs the `exit` handlers and ends the instance. It does not return. */
function exit(code = process.exitCode) {
  process.exitCode = code;
  if (!isExiting) {
    isExiting = true;
    emitOrFail("exit", Number(code ?? 0));
  }
  ending.exit(Number(process.exitCode ?? 0) & 255);
}

/** Returns whether the event had a listener. One that throws fails the run. */
function emitOrFail(event, ...values) {
  try {
    return process.emit(event, ...values);
  } catch (error) {
    ending.fail(error);
    if (task.runner !== "file") exit(1);
    return true;
  }
}

function uncaught(error) {
  if (emitOrFail("uncaughtException", error, "uncaughtException")) return;
  ending.fail(error);
  exit(1);
}

module.exports = {
  beforeExit: () => emitOrFail("beforeExit", Number(process.exitCode ?? 0)),
  ending,
  exit,
  exitEarly,
  process,
  uncaught,
  unhandled: (reason, promise) => emitOrFail("unhandledRejection", reason, promise) || uncaught(reason),
};
