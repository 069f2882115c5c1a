// Names and reports the results of `node:test`.
//
// An oracle with a `command` gets the checks that `host/runner/results/tap.rs` reads from Node's TAP.
// One without has ids that start with the file's path.
const host = require("../../host");
const report = require("../../report");
const { task } = require("../../task");

const isAsTap = Boolean(task.env);
let hasReported = false;
let hasFailedLate = false;
let isRunning = false;

/** @param {string[]} path */
const nameOf = (path) => (isAsTap ? path.map((name) => name.trim()).join(" > ") : `${task.file}::${path.join(" > ")}`);

/** The result of a check that threw `error`. It has `status`, unless its code could not be loaded. */
function failure(status, error) {
  const isUnloadable = isAsTap ? /^(ERR_)?MODULE_NOT_FOUND$/.test(error?.code) : error?.isLoadError;
  return { status: isUnloadable ? "load-error" : status, message: report.describeError(error) };
}

/** Names the running check, unless another is running. @param {string[]} path */
function begin(path) {
  if (!isRunning) report.begin(nameOf(path));
  isRunning = true;
}

/** @param {{ path: string[], status: string, message: string, lacks?: import("../../lacks").Lacks }} result */
function finish({ path, ...result }) {
  hasReported = true;
  report.finish({ name: nameOf(path), ...result });
  if (!isUnsuccessful(result)) host("log", `${result.status} ${nameOf(path)}\n`);
}

/** Reports a test of a suite or of the file, with all that is within it. */
function finishAll(results) {
  results.forEach(finish);
  report.begin(undefined);
  isRunning = false;
}

/** Fails the file for an error that no running test can take. Only the first is reported. */
function failLate(error) {
  if (!hasFailedLate) finish({ path: [isAsTap ? task.file : "(outside its tests)"], ...failure("failed", error) });
  hasFailedLate = true;
}

/** In TAP, a file with no tests is itself a test. */
function endFile() {
  if (isAsTap && !hasReported) finish({ path: [task.file], status: "passed", message: "" });
}

const isWithinTest = ({ parent }) => Boolean(parent) && (!parent.options.isSuite || isWithinTest(parent));
const isUnsuccessful = ({ status }) => ["failed", "error", "load-error"].includes(status);

/** The result of a test, then those within it. A suite has a result only if it failed itself. */
function resultsOf(item) {
  const { path, failure, lacks } = item;
  const within = item.children.filter(isWithinTest).flatMap(resultsOf);
  const own = (status, message = "") => ({ path, status, message, lacks });
  if (isAsTap) return tapResults(item, own, within);
  if (failure) return [own(item.isTodo ? "xfailed" : failure.status, failure.message), ...within];
  if (item.options.isSuite) return within;
  return [own(item.isSkipped || !item.body ? "skipped" : "passed"), ...within];
}

/** A parent is a check only if it went wrong in a way that its subtests do not account for. */
function tapResults(item, own, within) {
  const { failure, parent } = item;
  if (parent?.options.isSuite && parent.isSkipped) return [];
  if (item.isSkipped) return [own("skipped")];
  if (item.isTodo) return item.children.length > 0 ? within : [own(failure ? "xfailed" : "xpassed", failure?.message)];
  if (!failure) return item.options.isSuite || within.length > 0 ? within : [own("passed")];
  const isCancelled = failure.isCancelled || (parent?.options.isSuite && parent.failure === failure);
  const { used, doubted } = item.lacks ?? { used: [], doubted: [] };
  const result = own(isCancelled && used.length + doubted.length === 0 ? "not-run" : failure.status, failure.message);
  const isAccountedFor = within.some(
    (inner) => inner.status === result.status || (result.status === "failed" && isUnsuccessful(inner)),
  );
  return isAccountedFor ? within : [...within, result];
}

module.exports = { begin, endFile, failLate, failure, finishAll, isWithinTest, resultsOf };
