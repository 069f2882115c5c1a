// Timers on the virtual clock: waiting for one takes no time.
const host = require("./host");

const now = Date.now;
const timers = new Set();

class Timer {
  constructor(callback, delay, values, repeats) {
    if (typeof callback !== "function") throw new TypeError("the callback must be a function");
    Object.assign(this, { callback, values, repeats });
    this.delay = delay;
    this.due = now() + delay;
    timers.add(this);
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }
}

const atLeastOne = (delay) => (Number(delay) >= 1 ? Number(delay) : 1);
const clear = (timer) => void timers.delete(timer);

/** Returns whether there was one. */
function runNextTimer(uncaught) {
  let next;
  for (const timer of timers) {
    if (next === undefined || timer.due < next.due) next = timer;
  }
  if (next === undefined) return false;
  host("sleep", String(Math.max(0, next.due - now())));
  timers.delete(next);
  if (next.repeats) {
    next.due = now() + next.delay;
    timers.add(next);
  }
  try {
    next.callback(...next.values);
  } catch (error) {
    uncaught(error);
  }
  return true;
}

module.exports = {
  runNextTimer,
  timers: {
    setTimeout: (callback, delay, ...values) => new Timer(callback, atLeastOne(delay), values, false),
    setInterval: (callback, delay, ...values) => new Timer(callback, atLeastOne(delay), values, true),
    setImmediate: (callback, ...values) => new Timer(callback, 0, values, false),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
  },
};
