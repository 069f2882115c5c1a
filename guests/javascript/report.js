// Reports results to the host, which takes one check at a time.
const { quotesEngine } = require("./engine/wording");
const host = require("./host");
const { allLacks, lack } = require("./lacks");

/**
 * @typedef {object} Result
 * @property {string} name
 * @property {string} status One of the host's `CheckStatus`.
 * @property {string} [message]
 * @property {any} [actual] The value that an assertion did not expect.
 * @property {import("./lacks").Lacks} [lacks] By default, all that this instance has lacked.
 */

/** The same signs as `host/runner/results/not_run.rs` looks for in a native run. */
const FAILED_IMPORT =
  /^\s*(\w*Error( \[\w+\])?: )?(Cannot find (module|package) |Failed to (load url|resolve import|parse source)|The requested module .* does not provide an export|Transform failed with )/;
/** QuickJS gets through about 3 million a millisecond, and V8 is seldom less than three times as fast. */
const FUEL_PER_NATIVE_MILLISECOND = 10e6;

/** The name of the check that the host has been told is running. */
let open;
let hasFailures = false;

/** @param {any} error @returns {string} */
function describeError(error) {
  const place = String(error?.stack).match(/\/tree\/(?!(?:[^:\n]*\/)?node_modules\/)([^:\n]+:\d+)/);
  const isError = typeof error?.message === "string";
  const text = isError
    ? `${error.name ?? "Error"}: ${error.message}`
    : require("./node/builtins").builtin("util").inspect(error);
  return `${place ? `${place[1]}: ` : ""}${text}`.slice(0, 1000);
}

/** Names the running check, so that the host can say where a limit was reached. @param {string} [name] */
function begin(name) {
  if (open !== undefined) host("abandon");
  open = name;
  if (name !== undefined) host("begin", name);
}

/** What a failure's message shows of the differences between the two engines. */
function doubtsIn(message) {
  if (message.includes("Maximum call stack size exceeded")) return ["a stack as deep as Node's"];
  if (/ {4}at .*\/(tree|site)\//.test(message)) return ["V8's frames in an error's stack"];
  return quotesEngine(message) ? ["V8's wording of errors"] : [];
}

/** A check that used what is lacking fails, whatever its runner said. @param {Result} result */
function finish({ name, status, message = "", actual, lacks = allLacks() }) {
  const isFailure = ["failed", "error", "load-error"].includes(status);
  const features =
    isFailure && lacks.used.length === 0
      ? [...lacks.doubted, ...doubtsIn(`${message}\n${typeof actual === "string" ? actual : ""}`)]
      : lacks.used;
  if (!isFailure && features.length > 0) [status, message] = ["failed", `it used ${features[0]}`];
  const interrupted = open === name ? undefined : open;
  if (open !== name) begin(name);
  for (const feature of new Set(features)) host("lacks", feature);
  host("finish", status, message.slice(0, 1000));
  open = undefined;
  if (isFailure || features.length > 0) {
    hasFailures = true;
    host("log", `${status} ${name}\n${message}\n`);
  }
  begin(interrupted);
}

/** Tells the host what was lacking, for when the run went wrong and no check says why. */
function explainFailure() {
  const { used, doubted } = allLacks();
  if (!hasFailures) [...used, ...doubted].forEach((feature) => host("lacks", feature));
}

/**
 * The clock is virtual, so work takes no time. Returns a function to call when a test has ended,
 * which notes a lack if the test did so much work that it might have timed out under Node.
 * @returns {(timeout: number) => void}
 */
function watchWork() {
  const before = Number(host("fuel"));
  return (timeout) => {
    const spent = before - Number(host("fuel"));
    if (timeout > 0 && spent > timeout * FUEL_PER_NATIVE_MILLISECOND) {
      lack("a real clock, to tell whether so slow a test times out");
    }
  };
}

module.exports = {
  begin,
  beginIfIdle: (name) => open ?? begin(name),
  describeError,
  explainFailure,
  finish,
  isFailedImport: (message) => FAILED_IMPORT.test(message),
  watchWork,
};
