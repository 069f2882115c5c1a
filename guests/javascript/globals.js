// The globals that Node has and the engine does not.
const { absent, onDemand, withAbsent } = require("./lacks");
const { builtin, ported } = require("./node/builtins");
const { nodeMajor, seed } = require("./task");

const ABSENT = `fetch Intl WebAssembly Atomics BroadcastChannel MessageChannel MessagePort MessageEvent CompressionStream
  DecompressionStream Crypto SubtleCrypto PerformanceObserver PerformanceEntry PerformanceMark PerformanceMeasure Performance`;
const PERFORMANCE =
  "mark measure clearMarks clearMeasures getEntries getEntriesByName getEntriesByType timerify eventLoopUtilization nodeTiming";
const STREAMS = `ReadableStream ReadableStreamDefaultReader ReadableStreamBYOBReader ReadableStreamDefaultController
  ReadableStreamBYOBRequest ReadableByteStreamController WritableStream WritableStreamDefaultWriter WritableStreamDefaultController TransformStream
  TransformStreamDefaultController ByteLengthQueuingStrategy CountQueuingStrategy`;

/** Each is loaded when one of its names is first read. */
const SOURCES = {
  Buffer: () => builtin("buffer"),
  "URL URLSearchParams": () => require("./web/url"),
  "TextEncoder TextDecoder TextEncoderStream TextDecoderStream": () => require("./web/encoding"),
  "Event CustomEvent EventTarget AbortController AbortSignal": () => require("./web/events"),
  "Blob File": () => require("./web/blob"),
  structuredClone: () => require("./web/clone"),
  crypto: () => ({ crypto: builtin("crypto").webcrypto }),
  CryptoKey: () => builtin("crypto").webcrypto,
  Headers: () => ported("undici/lib/web/fetch/headers"),
  // The file for responses also defines how the body of a request is read.
  Request: () => ported("undici/lib/web/fetch/response") && ported("undici/lib/web/fetch/request"),
  Response: () => ported("undici/lib/web/fetch/response"),
  FormData: () => ported("undici/lib/web/fetch/formdata"),
  [STREAMS]: () => require("./web/streams"),
};

/** The engine seeds `Math.random` from the clock, which is the same under every seed. */
function seededRandom() {
  let state = BigInt(seed);
  const next = () => (state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n));
  next();
  return () => Number(next() >> 11n) / 2 ** 53;
}

function install() {
  Object.assign(globalThis, require("./loop").timers, { global: globalThis });
  const hidden = { console: require("./node/console"), process: require("./node/process").process };
  for (const [name, value] of Object.entries(hidden)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
  Object.defineProperty(globalThis, Symbol.toStringTag, { value: "global", configurable: true });
  for (const name of ["setTimeout", "setImmediate"]) {
    onDemand(
      globalThis[name],
      Symbol.for("nodejs.util.promisify.custom"),
      () => builtin("timers/promises")[name],
      false,
    );
  }
  Math.random = seededRandom();
  for (const [names, source] of Object.entries(SOURCES)) {
    for (const name of names.split(/\s+/)) onDemand(globalThis, name, () => source()[name], false);
  }
  withAbsent(globalThis, "", ABSENT);
  // The engine's own `performance` cannot be spied on.
  const members = withAbsent(
    { now: performance.now.bind(performance), timeOrigin: performance.timeOrigin },
    "performance.",
    PERFORMANCE,
  );
  globalThis.performance = Object.create(members);
  if (nodeMajor >= 22) {
    withAbsent(globalThis, "", "WebSocket");
    const navigator = { userAgent: `Node.js/${nodeMajor}`, language: "en-US", platform: "linux" };
    onDemand(globalThis, "navigator", () => absent("navigator", navigator));
  }
  require("./engine/dates");
  require("./engine/features");
  require("./engine/locale");
  require("./engine/sort");
  require("./engine/stack");
  require("./engine/weak");
}

module.exports = { install };
