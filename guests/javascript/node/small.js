// The built-in modules that take only a few lines each.
const { absent, lack, onDemand, withAbsent } = require("../lacks");
const { timers } = require("../loop");
const { builtin, partial, ported } = require("./builtins");

const METHODS = `ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL MOVE
  NOTIFY OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT QUERY REBIND REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND UNLINK
  UNLOCK UNSUBSCRIBE`;

const OF_REQUESTS = "destroy isPaused pause pipe push read resume setEncoding setTimeout unpipe unshift";
const OF_RESPONSES = `_implicitHeader _renderHeaders addTrailers appendHeader assignSocket cork destroy detachSocket end
  flushHeaders getHeader getHeaderNames getHeaders getRawHeaderNames hasHeader pipe removeHeader setHeader setHeaders
  setTimeout uncork write writeContinue writeEarlyHints writeHead writeHeader writeProcessing`;

/** The engine cannot follow an `await`, so there is no `AsyncLocalStorage`. */
function asyncHooks() {
  class AsyncResource {
    static bind = (callback) => callback;
    bind = (callback) => callback;
    runInAsyncScope = (callback, self, ...values) => callback.apply(self, values);
    emitDestroy = () => this;
  }
  class AsyncLocalStorage {
    getStore() {}
  }
  withAbsent(AsyncLocalStorage.prototype, "AsyncLocalStorage.", "run enterWith exit disable");
  return partial("async_hooks", { AsyncResource, AsyncLocalStorage });
}

function events() {
  const emitter = ported("events/events.js");
  emitter.getEventListeners = (target, name) =>
    target.listeners?.(name) ?? require("../web/events").listenersOf(target, name);
  emitter.getMaxListeners = (target) => target.getMaxListeners?.() ?? emitter.defaultMaxListeners;
  emitter.setMaxListeners = (count, ...targets) => targets.forEach((target) => target.setMaxListeners?.(count));
  emitter.captureRejectionSymbol = Symbol.for("nodejs.rejection");
  emitter.addAbortListener = (signal, listener) => {
    if (signal.aborted) queueMicrotask(listener);
    else signal.addEventListener("abort", listener, { once: true });
    return { [Symbol["dispose"]]: () => signal.removeEventListener("abort", listener) };
  };
  return withAbsent(emitter, "events.", "on errorMonitor EventEmitterAsyncResource");
}

/** Clients make an agent as they load, long before they would open a socket. */
function agents(name) {
  function Agent(options) {
    this.options = options ?? {};
  }
  Agent.defaultMaxSockets = Infinity;
  withAbsent(Agent.prototype, `${name}.Agent.`, "addRequest createConnection destroy getName on");
  return { Agent, globalAgent: new Agent() };
}

/** Frameworks build on these prototypes as they load, and look at which members are there. */
function message(name, methods, properties) {
  const standIn = absent(`node:http.${name}`);
  standIn.prototype = withAbsent(Object.create(builtin("events").prototype), `node:http.${name}.`, methods);
  for (const key of properties.split(" ")) {
    onDemand(
      standIn.prototype,
      key,
      () => {
        throw lack(`\`node:http.${name}.${key}\``);
      },
      false,
    );
  }
  return standIn;
}

function http() {
  const IncomingMessage = message(
    "IncomingMessage",
    OF_REQUESTS,
    "headers headersDistinct trailers connection readable",
  );
  const ServerResponse = message("ServerResponse", OF_RESPONSES, "headersSent statusCode connection writableEnded");
  const constants = { METHODS: METHODS.split(/\s+/), STATUS_CODES: ported("statuses").message, maxHeaderSize: 16384 };
  return partial("http", { ...constants, IncomingMessage, ServerResponse, ...agents("http") });
}

const https = () => partial("https", agents("https"));

function os() {
  const answers = { tmpdir: "/tmp", homedir: "/tmp", platform: "linux", type: "Linux", arch: "x64", endianness: "LE" };
  Object.assign(answers, { release: "6.0.0", hostname: "localhost", availableParallelism: 1 });
  const functions = Object.fromEntries(Object.entries(answers).map(([name, answer]) => [name, () => answer]));
  const cpus = () => [{ model: "WebAssembly", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }];
  const names =
    "freemem getPriority loadavg networkInterfaces setPriority totalmem userInfo uptime version machine constants";
  return withAbsent({ EOL: "\n", devNull: "/dev/null", cpus, ...functions }, "os.", names);
}

function path() {
  const posix = ported("path-browserify");
  posix.toNamespacedPath = (text) => text;
  posix.win32 = absent("path.win32", { sep: "\\", delimiter: ";" });
  return withAbsent(posix, "path.", "matchesGlob");
}

function timerPromises() {
  const wait = (start, value, { signal = undefined, ref = true } = {}) =>
    new Promise((resolve) => {
      if (signal) throw lack("a timer's `signal`");
      start(() => resolve(value))[ref ? "ref" : "unref"]();
    });
  const promises = {
    setTimeout: (delay, value, options) => wait((then) => timers.setTimeout(then, delay), value, options),
    setImmediate: (value, options) => wait(timers.setImmediate, value, options),
  };
  return withAbsent(promises, "timers/promises.", "setInterval scheduler");
}

module.exports = { asyncHooks, events, http, https, os, path, timerPromises };
