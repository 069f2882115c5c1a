// Matches paths against the patterns in a project's settings.
const { ported } = require("../node/builtins");

const matchers = new Map();

function matcher(pattern) {
  if (!matchers.has(pattern)) matchers.set(pattern, ported("picomatch")(pattern, { dot: true }));
  return matchers.get(pattern);
}

/** Whether a pattern has the path, and no pattern that starts with `!` does. @param {string} path @param {string[]} patterns */
function matches(path, patterns) {
  const isNegated = (pattern) => /^!(?!\()/.test(pattern);
  const has = (pattern) => matcher(pattern.replace(/^\.\//, ""))(path);
  return (
    patterns.some((pattern) => !isNegated(pattern) && has(pattern)) &&
    !patterns.some((pattern) => isNegated(pattern) && has(pattern.slice(1)))
  );
}

module.exports = { matches };
