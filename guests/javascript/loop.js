// The event loop. Its timers are on the virtual clock, so waiting for one takes no time.
const host = require("./host");

const now = Date.now;
const timers = new Set();
const ticks = [];
/** Those who wait for every promise job to be done, and go before any timer. */
const turns = [];

/**
 * `owner` is the test, suite or hook whose code is running. A timer remembers it. The engine cannot
 * follow a promise, so a promise job belongs to whichever owner ran last.
 * @type {{ owner: any }}
 */
const current = { owner: undefined };

class Timer {
  static count = 0;
  #id = ++Timer.count;

  constructor(callback, delay, values, repeats) {
    if (typeof callback !== "function") {
      const message = `The "callback" argument must be of type function. Received ${typeof callback}`;
      throw Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });
    }
    this.callback = callback;
    this.values = values;
    this.repeats = repeats;
    this.delay = delay;
    this.owner = current.owner;
    this.keepsAlive = true;
    this.isCleared = false;
    this.refresh();
  }

  refresh() {
    this.due = now() + this.delay;
    timers.delete(this);
    if (!this.isCleared) timers.add(this);
    return this;
  }

  close() {
    this.isCleared = true;
    return this.refresh();
  }

  ref() {
    this.keepsAlive = true;
    return this;
  }

  unref() {
    this.keepsAlive = false;
    return this;
  }

  hasRef() {
    return this.keepsAlive;
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }
}

/** Node takes a delay that is out of range as 1 ms. */
const inRange = (delay) => (Number(delay) >= 1 && Number(delay) < 2 ** 31 ? Number(delay) : 1);

function clear(timer) {
  if (!timer) return;
  const found = timer instanceof Timer ? timer : [...timers].find((other) => Number(other) === Number(timer));
  found?.close();
}

function runTask({ callback, values, owner }, uncaught, self = undefined) {
  current.owner = owner;
  try {
    callback.apply(self, values);
  } catch (error) {
    uncaught(error);
  }
}

/** Runs what `process.nextTick` was given, and returns whether there was any. */
function runTicks(uncaught) {
  const hadAny = ticks.length > 0;
  while (ticks.length > 0) runTask(ticks.shift(), uncaught);
  return hadAny;
}

/** Gives the next turn or runs the next timer. Returns false if nothing keeps the process alive. */
function runNext(uncaught) {
  if (turns.length > 0) {
    turns.shift()();
    return true;
  }
  let next;
  let isAlive = false;
  for (const timer of timers) {
    isAlive ||= timer.keepsAlive;
    if (next === undefined || timer.due < next.due) next = timer;
  }
  if (!isAlive) return false;
  host("sleep", String(Math.max(0, next.due - now())));
  timers.delete(next);
  if (next.repeats) next.refresh();
  runTask(next, uncaught, next);
  runTicks(uncaught);
  return true;
}

module.exports = {
  STALLED: "it waits on a promise that nothing will settle",
  current,
  runNext,
  runTicks,
  nextTick: (callback, ...values) => void ticks.push({ callback, values, owner: current.owner }),
  nextTurn: () => new Promise((resolve) => turns.push(resolve)),
  timers: {
    setTimeout: (callback, delay, ...values) => new Timer(callback, inRange(delay), values, false),
    setInterval: (callback, delay, ...values) => new Timer(callback, inRange(delay), values, true),
    setImmediate: (callback, ...values) => new Timer(callback, 0, values, false),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
  },
};
