// Node's built-in modules, as far as they are here. Each is made when first asked for.
const { guarded, lack, withAbsent } = require("./lacks");

const ABSENT =
  "async_hooks child_process cluster crypto dgram dns http http2 https net perf_hooks querystring " +
  "readline stream string_decoder tls tty v8 vm worker_threads zlib";

const ported = (file) => require("./modules").load(`/site/node_modules/${file}`);
const later = (start) => (value) => new Promise((resolve) => start(() => resolve(value)));

const MAKERS = {
  assert: () => require("./assert"),
  "assert/strict": () => require("./assert").strict,
  buffer: () => ported("buffer/index.js"),
  console: () => console,
  events: () => ported("events/events.js"),
  fs: () => require("./files").nodeFs(),
  "fs/promises": () => builtin("fs").promises,
  module: () => guarded({ createRequire: require("./modules").createRequire }, "module."),
  os: () => guarded({ EOL: "\n", tmpdir: () => "/tmp", homedir: () => "/tmp" }, "os."),
  path: () => ported("path-browserify/index.js"),
  "path/posix": () => builtin("path"),
  process: () => globalThis.process,
  test: () => require("./tests").api,
  timers: () => require("./loop").timers,
  "timers/promises": () => ({
    setTimeout: (delay, value) => later((then) => setTimeout(then, delay))(value),
    setImmediate: later((then) => globalThis.setImmediate(then)),
  }),
  url: () => ({
    URL,
    fileURLToPath: (url) => decodeURIComponent(new URL(url).pathname),
    pathToFileURL: (path) => new URL(`file://${encodeURI(builtin("path").resolve(path))}`),
  }),
  util: () => {
    const { format, inspect } = require("./inspect");
    const util = {
      format,
      inspect,
      TextDecoder,
      TextEncoder,
      isDeepStrictEqual: (a, b) => require("./equal").deepEqual(a, b, true),
      inherits: (child, parent) => Object.setPrototypeOf(child.prototype, parent.prototype),
      deprecate: (callback) => callback,
      promisify: (start) =>
        function (...values) {
          return new Promise((resolve, reject) => {
            start.call(this, ...values, (error, value) => (error ? reject(error) : resolve(value)));
          });
        },
    };
    return guarded(withAbsent(util, "util.", "parseArgs callbackify debuglog styleText"), "util.");
  },
};
const made = new Map();

function builtin(name) {
  if (!Object.hasOwn(MAKERS, name)) throw lack(`the module \`node:${name}\``);
  if (!made.has(name)) made.set(name, MAKERS[name]());
  return made.get(name);
}

function isBuiltin(name) {
  const known = Object.hasOwn(MAKERS, name) || ABSENT.split(" ").includes(name.split("/")[0]);
  // Node itself knows `test` only with its prefix.
  return name.startsWith("node:") || (known && name !== "test");
}

module.exports = { builtin, isBuiltin };
