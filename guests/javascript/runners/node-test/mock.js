// The function and method mocks of `node:test`.
const { guarded } = require("../../lacks");

function tracker() {
  const restorers = [];

  function fn(original = function () {}, implementation = original) {
    let calls = [];
    const once = new Map();
    const mock = {
      get calls() {
        return [...calls];
      },
      callCount: () => calls.length,
      resetCalls: () => void (calls = []),
      mockImplementation: (next) => void (implementation = next),
      mockImplementationOnce: (next, call = calls.length) => void once.set(call, next),
      restore: () => void (implementation = original),
    };
    function mocked(...values) {
      const call = { arguments: values, this: this, target: new.target, result: undefined, error: undefined };
      const chosen = once.get(calls.length) ?? implementation;
      once.delete(calls.length);
      try {
        call.result = new.target ? Reflect.construct(chosen, values) : chosen.apply(this, values);
        return call.result;
      } catch (error) {
        call.error = error;
        throw error;
      } finally {
        calls.push(call);
      }
    }
    restorers.push(() => mock.restore());
    return Object.assign(mocked, { mock });
  }

  function method(object, name, implementation) {
    const original = object[name];
    const mocked = fn(original, implementation);
    mocked.mock.restore = () => void (object[name] = original);
    object[name] = mocked;
    return mocked;
  }

  const restoreAll = () =>
    restorers
      .splice(0)
      .reverse()
      .forEach((restore) => restore());
  return guarded({ fn, method, restoreAll, reset: restoreAll }, "mock.");
}

module.exports = { tracker };
