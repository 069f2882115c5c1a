// `console`, which writes to `process.stdout` and `process.stderr` as Node's does.
const { withAbsent } = require("../lacks");
const { builtin } = require("./builtins");
const { process } = require("./process");

const QUIET = "group groupCollapsed groupEnd time timeEnd timeLog timeStamp count countReset clear profile profileEnd";

function format(values) {
  return values.length === 1 && typeof values[0] === "string" ? values[0] : builtin("util").format(...values);
}

function Console(out, errors = out) {
  const streams = out.write ? [out, errors] : [out.stdout, out.stderr ?? out.stdout];
  ["log info debug dir table", "warn error trace"].forEach((names, index) => {
    for (const name of names.split(" ")) this[name] = (...values) => void streams[index].write(`${format(values)}\n`);
  });
  for (const name of QUIET.split(" ")) this[name] = () => {};
  this.assert = (holds, ...values) => void (holds || this["warn"]("Assertion failed", ...values));
}

module.exports = withAbsent(
  Object.assign(new Console(process.stdout, process.stderr), { Console }),
  "console.",
  "dirxml",
);
