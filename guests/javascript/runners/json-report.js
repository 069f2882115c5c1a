// Reports a file's results as the checks that `host/runner/results/jest.rs` reads from the JSON of
// Jest and Vitest.
const host = require("../host");
const report = require("../report");

const FROM_HOOK =
  /^ {4}at (_callCircusHook|callSuiteHook|runHook).*node_modules|^.*(Hook timed out in | ms for a hook\.)/m;

/**
 * @typedef {object} TestResult
 * @property {string[]} titles Its suites' and then its own.
 * @property {string} status `passed`, `failed` or `skipped`.
 * @property {any} [error]
 * @property {import("../lacks").Lacks} [lacks]
 */

/** @param {string} file @param {string[]} titles */
function nameOf(file, titles) {
  return [file.replace(/^\/tree\//, ""), ...titles.slice(0, -1).filter(Boolean), ...titles.slice(-1)].join(" > ");
}

function statusOfFailure(error) {
  if (report.isFailedImport(String(error?.message))) return "load-error";
  return FROM_HOOK.test(`${error?.message}\n${error?.stack}`) ? "error" : "failed";
}

/**
 * @param {string} file
 * @param {{ tests: TestResult[], failure?: any }} result `failure` is what went wrong outside the tests.
 * @returns {boolean} Whether the runner would exit with a failing status.
 */
function reportFile(file, { tests, failure }) {
  report.begin(undefined);
  for (const { titles, status, error, lacks } of tests) {
    const failed = status === "failed" && { status: statusOfFailure(error), message: report.describeError(error) };
    report.finish({ name: nameOf(file, titles), status, actual: error?.actual, lacks, ...failed });
  }
  const hasFailedTest = tests.some(({ status }) => status === "failed");
  if (failure && !hasFailedTest) {
    host("log", `${failure.stack}\n`);
    report.finish({
      name: nameOf(file, []),
      status: tests.length > 0 ? "error" : "load-error",
      message: report.describeError(failure),
    });
  }
  return hasFailedTest || Boolean(failure);
}

module.exports = { nameOf, reportFile };
