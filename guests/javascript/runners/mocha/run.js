// Runs the project's own Mocha, with a reporter that tells the host of each test.
const { absent, lack } = require("../../lacks");
const { Module, replacements } = require("../../modules/commonjs");
const { builtin } = require("../../node/builtins");
const { uncaught } = require("../../node/process");
const { runNode, splitNodeOptions } = require("../node-options");
const { Reporter } = require("./reporter");

/** Mocha finds a reporter with `require`. */
const REPORTER = "/site/evalbox/runners/mocha/reporter.js";

/** Mocha's launcher starts a second Node with the options that are for Node. Here that runs in this instance. */
function spawn(program, words) {
  if (program !== process.execPath) throw lack("`node:child_process.spawn`");
  replacements.delete("child_process");
  replacements.delete("node:child_process");
  for (const path of Object.keys(Module._cache)) if (path.includes("/node_modules/mocha/")) delete Module._cache[path];
  delete process.env.NODE_OPTIONS;
  const { options, rest } = splitNodeOptions(words);
  process.nextTick(() => runNode(options, /** @type {any} */ (rest)).catch(uncaught));
  return new (builtin("events"))();
}

/** @param {{ options: [string, string?][], words: string[] }} task */
async function start({ options, words }) {
  if (words.some((word) => /^(--reporter(=|$)|-R)/.test(word)))
    throw lack("a reporter of the command's own, which would name the tests differently");
  replacements.set(REPORTER, () => Reporter);
  for (const name of ["child_process", "node:child_process"]) {
    replacements.set(name, (from) =>
      /\/mocha\/bin\/mocha(\.js)?$/.test(from) ? absent("node:child_process", { spawn }) : builtin("child_process"),
    );
  }
  await runNode(options, /** @type {any} */ ([...words, `--reporter=${REPORTER}`]));
}

module.exports = { start };
