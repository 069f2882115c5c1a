// A reporter for any version of Mocha. It gives the checks that `host/runner/results/mocha.rs` reads
// from Mocha's JSON.
const { allLacks, openScope } = require("../../lacks");
const { ending, exitEarly } = require("../../node/process");
const report = require("../../report");

const OUTSIDE_TESTS = /^"(before|after) (all|each)" hook|^Uncaught error outside test suite$/;

const testsWithin = (suite) => [...suite.tests, ...suite.suites.flatMap(testsWithin)];

function Reporter(runner) {
  /** The scope of each suite that is running, the innermost last. */
  const suites = [];
  const reported = new WeakSet();
  /** The test that is running. */
  let current;

  const leaveTest = () => {
    current?.scope.close();
    current = undefined;
    report.begin(undefined);
  };
  const lacksNow = () => (current?.scope ?? suites.at(-1))?.lacks() ?? allLacks();

  function finish(test, status, message = "") {
    if (current && test.type === "test") current.checkWork(test.timeout());
    reported.add(test);
    report.finish({ name: test.fullTitle(), status, message, lacks: lacksNow() });
  }

  runner.on("suite", () => {
    leaveTest();
    suites.push(openScope(suites.at(-1)));
  });
  runner.on("suite end", () => {
    leaveTest();
    suites.pop()?.close();
  });
  runner.on("test", (test) => {
    leaveTest();
    current = { scope: openScope(suites.at(-1)), checkWork: report.watchWork() };
    report.begin(test.fullTitle());
  });
  runner.on("pass", (test) => finish(test, "passed"));
  runner.on("pending", (test) => finish(test, "skipped"));
  runner.on("fail", (test, error) => {
    const isOutside = OUTSIDE_TESTS.test(test.title);
    const status = report.isFailedImport(String(error?.message)) ? "load-error" : isOutside ? "error" : "failed";
    finish(test, status, report.describeError(error));
    // Mocha passes over the rest of a suite whose hook failed. They must not be taken for missing tests.
    const { used, doubted } = lacksNow();
    if (isOutside && test.parent && used.length + doubted.length > 0) {
      for (const rest of testsWithin(test.parent))
        if (!reported.has(rest)) finish(rest, "error", "a hook before it failed");
    }
  });
  const { exit } = ending;
  ending.exit = exitEarly(exit);
  runner.on("end", () => {
    leaveTest();
    ending.exit = exit;
  });
}

module.exports = { Reporter };
