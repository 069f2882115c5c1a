// Errors with Node's codes.

/** @param {ErrorConstructor} Kind @param {string} code @param {string} message */
const nodeError = (Kind, code, message) => Object.assign(new Kind(message), { code });

/** @param {string} name @param {string} expected @param {unknown} value */
function invalidType(name, expected, value) {
  const received = value === undefined || value === null ? value : `type ${typeof value}`;
  return nodeError(
    TypeError,
    "ERR_INVALID_ARG_TYPE",
    `The "${name}" argument must be ${expected}. Received ${received}`,
  );
}

module.exports = { invalidType, nodeError };
