// `URL` and `URLSearchParams`: the standard's reference implementation, with Node's error.
const { withAbsent } = require("../lacks");
const { ported } = require("../node/builtins");
const { nodeError } = require("../node/errors");

const standard = ported("whatwg-url");

const URL = new Proxy(standard.URL, {
  construct(target, values, newTarget) {
    try {
      return Reflect.construct(target, values, newTarget);
    } catch (error) {
      if (!/^Invalid (base )?URL/.test(error?.message)) throw error;
      throw Object.assign(nodeError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: `${values[0]}` });
    }
  },
});
URL.prototype.constructor = URL;

module.exports = {
  URL: withAbsent(URL, "URL.", "createObjectURL revokeObjectURL"),
  URLSearchParams: standard.URLSearchParams,
};
