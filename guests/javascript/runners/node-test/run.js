// Runs one file of `node:test`.
const host = require("../../host");
const { ending, exitEarly, process } = require("../../node/process");
const { task } = require("../../task");
const { runNode } = require("../node-options");
const results = require("./results");
const tests = require("./tests");

/** @param {{ file: string, options?: [string, string?][] }} task */
async function start({ file, options = [] }) {
  // These are ordinary listeners, as in Node, so a test may take them off and put its own in place.
  process.on("uncaughtException", tests.blame);
  process.on("unhandledRejection", tests.blame);
  ending.fail = results.failLate;
  const { exit } = ending;
  ending.exit = (status) => {
    if (tests.areUnfinished()) (task.env ? exitEarly(exit) : exit)(status);
    if (status !== 0) results.failLate(new Error(`the process exited with code ${status}`));
    results.endFile();
    host("done");
  };
  await runNode(options, [`/tree/${file}`]);
}

module.exports = { failStalled: tests.failStalled, start };
