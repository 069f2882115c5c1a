// Node's built-in modules. Each is made when first asked for, and any that has no maker is lacking.
const { absent, lack, withAbsent } = require("../lacks");
const { task } = require("../task");
const { MEMBERS } = require("./names");

const NAMES = `assert assert/strict async_hooks buffer child_process cluster console constants crypto dgram
  diagnostics_channel dns dns/promises domain events fs fs/promises http http2 https inspector inspector/promises module net
  os path path/posix path/win32 perf_hooks process punycode querystring readline readline/promises repl stream
  stream/consumers stream/promises stream/web string_decoder sys timers timers/promises tls trace_events tty url util
  util/types v8 vm wasi worker_threads zlib`.split(/\s+/);
/** Node knows these only with their prefix. */
const PREFIXED = ["node:test", "node:test/reporters", "node:sqlite", "node:sea"];

/** Loads one of `packages.txt`. @param {string} name */
const ported = (name) => require("../modules/ported").load(name);
const small = (name) => () => require("./small")[name]();

/** A module that has only these members, and a stand-in for each of the others. @param {string} name */
function partial(name, present = {}) {
  const names = MEMBERS[name];
  return names ? withAbsent(present, `node:${name}.`, names) : absent(`node:${name}`, present);
}

const MAKERS = {
  assert: () => require("./assert"),
  "assert/strict": () => require("./assert").strict,
  async_hooks: small("asyncHooks"),
  buffer: () => require("./buffer"),
  console: () => require("./console"),
  constants: () => absent("node:constants", builtin("fs").constants),
  crypto: () => require("./crypto"),
  events: small("events"),
  fs: () => require("./fs"),
  "fs/promises": () => builtin("fs").promises,
  http: small("http"),
  https: small("https"),
  module: () => require("../modules/commonjs").Module,
  os: small("os"),
  path: small("path"),
  "path/posix": () => builtin("path"),
  perf_hooks: () => partial("perf_hooks", { performance }),
  process: () => require("./process").process,
  punycode: () => ported("punycode/punycode.js"),
  querystring: () => require("./querystring"),
  stream: () => withAbsent(ported("readable-stream"), "stream.", "duplexPair isWritable"),
  "stream/promises": () => builtin("stream").promises,
  "stream/web": () => ({ ...require("../web/streams"), TextEncoderStream, TextDecoderStream }),
  string_decoder: () => ported("string_decoder/"),
  test: () => (task.runner === "file" ? require("../runners/node-test/tests").api : absent("node:test")),
  timers: () => ({ ...require("../loop").timers, promises: builtin("timers/promises") }),
  "timers/promises": small("timerPromises"),
  tty: () => partial("tty", { isatty: () => false }),
  url: () => require("./url"),
  util: () => require("./util"),
  "util/types": () => require("./types"),
  vm: () => partial("vm", { runInThisContext: (code) => (0, eval)(code) }),
  worker_threads: () =>
    partial("worker_threads", {
      isMainThread: true,
      threadId: 0,
      parentPort: null,
      workerData: null,
      markAsUncloneable() {},
    }),
};
const made = new Map();

/** @param {string} name With no prefix. @returns {any} */
function builtin(name) {
  if (!made.has(name)) {
    if (!isBuiltin(`node:${name}`)) throw lack(`the module \`node:${name}\``);
    made.set(name, Object.hasOwn(MAKERS, name) ? MAKERS[name]() : partial(name));
  }
  return made.get(name);
}

/** @param {string} name */
const isBuiltin = (name) => NAMES.includes(name.replace(/^node:/, "")) || PREFIXED.includes(name);

module.exports = { NAMES, builtin, isBuiltin, partial, ported };
