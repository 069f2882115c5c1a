// `node:assert`.
const { deepEqual, looselyEqual } = require("./equal");
const { withAbsent } = require("../lacks");

const inspect = (value) =>
  value instanceof Error
    ? String(value)
    : require("./builtins").builtin("util").inspect(value, { breakLength: Infinity });

class AssertionError extends Error {
  constructor({ message, actual = undefined, expected = undefined, operator = "fail" }) {
    super(message ?? `${inspect(actual)} ${operator} ${inspect(expected)}`);
    Object.assign(this, { name: "AssertionError", code: "ERR_ASSERTION", actual, expected, operator });
  }
}

function fail(message, usual, details = {}) {
  throw message instanceof Error ? message : new AssertionError({ message: message ?? usual, ...details });
}

function ok(value, message) {
  if (!value) fail(message, `${inspect(value)} is not truthy`, { actual: value, expected: true, operator: "==" });
}

const COMPARISONS = {
  equal: looselyEqual,
  strictEqual: Object.is,
  deepEqual: (a, b) => deepEqual(a, b, false),
  deepStrictEqual: (a, b) => deepEqual(a, b, true),
  match(text, pattern) {
    if (typeof text !== "string") fail(undefined, `${inspect(text)} is not a string`);
    return pattern.exec(text) !== null;
  },
};

/** Whether a thrown value is what `throws` was told to expect. */
function fits(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype !== undefined && error instanceof expected) return true;
    const isErrorClass = expected === Error || expected.prototype instanceof Error;
    return !isErrorClass && expected.call({}, error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) =>
    expected[key] instanceof RegExp && typeof error?.[key] === "string"
      ? expected[key].test(error[key])
      : key in Object(error) && deepEqual(error[key], expected[key], true),
  );
}

/** `caught` holds the thrown value, or is empty. */
function expectError(caught, expected, message) {
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (caught.length === 0) fail(message, "Missing expected exception.");
  if (expected && !fits(caught[0], expected)) {
    fail(message, `it threw ${inspect(caught[0])}, not ${inspect(expected)}`, { actual: caught[0], expected });
  }
}

function expectNoError(caught, expected, message) {
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (caught.length === 0) return;
  if (expected && !fits(caught[0], expected)) throw caught[0];
  fail(message, `Got unwanted exception: ${inspect(caught[0])}`, { actual: caught[0] });
}

function thrownBy(action) {
  if (typeof action !== "function") throw new TypeError("a function is needed");
  try {
    action();
    return [];
  } catch (error) {
    return [error];
  }
}

function rejectionOf(action) {
  const promise = typeof action === "function" ? action() : action;
  return promise.then(
    () => [],
    (error) => [error],
  );
}

const methods = {
  AssertionError,
  ok,
  fail: (message) => fail(message, "Failed"),
  ifError(value) {
    if (value !== undefined && value !== null) fail(undefined, `ifError got ${inspect(value)}`);
  },
  throws: (action, expected, message) => expectError(thrownBy(action), expected, message),
  doesNotThrow: (action, expected, message) => expectNoError(thrownBy(action), expected, message),
  rejects: async (action, expected, message) => expectError(await rejectionOf(action), expected, message),
  doesNotReject: async (action, expected, message) => expectNoError(await rejectionOf(action), expected, message),
};

for (const [name, compare] of Object.entries(COMPARISONS)) {
  const negated = name === "match" ? "doesNotMatch" : `not${name[0].toUpperCase()}${name.slice(1)}`;
  for (const operator of [name, negated]) {
    methods[operator] = (actual, expected, message) => {
      if (compare(actual, expected) === (operator === name)) return;
      fail(message, `${operator}: got ${inspect(actual)}, against ${inspect(expected)}`, {
        actual,
        expected,
        operator,
      });
    };
  }
}
withAbsent(methods, "assert.", "partialDeepStrictEqual CallTracker");

const strict = Object.assign((value, message) => ok(value, message), methods, {
  equal: methods["strictEqual"],
  notEqual: methods["notStrictEqual"],
  deepEqual: methods["deepStrictEqual"],
  notDeepEqual: methods["notDeepStrictEqual"],
});
Object.assign(strict, { strict });

module.exports = Object.assign((value, message) => ok(value, message), methods, { strict });
