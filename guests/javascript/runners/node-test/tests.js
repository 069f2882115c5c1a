// `node:test`, as Node 20 runs it.
const host = require("../../host");
const { guarded, openScope } = require("../../lacks");
const { STALLED, current, nextTurn, timers } = require("../../loop");
const report = require("./results");

const HOOKS = ["before", "after", "beforeEach", "afterEach"];
const CANCELLED = "it did not finish before its parent, and was cancelled";

/** For each call of a test or hook that is under way, a way to end it. The newest is last. */
const calls = new Set();
/** Set once a test that is to do has stalled. Node then cancels every later test. */
let isAbandoned = false;

/** A suite or a test. */
class Item {
  constructor(parent, values, preset) {
    this.body = values.find((value) => typeof value === "function");
    this.options = { ...values.find((value) => typeof value === "object"), ...preset };
    this.name = values.find((value) => typeof value === "string") || this.body?.name || "<anonymous>";
    this.path = parent ? [...parent.path, this.name] : [];
    this.parent = parent;
    this.isSkipped = Boolean(this.options.skip || (parent?.options.isSuite && parent.isSkipped));
    this.isTodo = (this.options.todo ?? false) !== false;
    this.timeout = this.options.timeout ?? parent?.timeout ?? Infinity;
    const concurrency = this.options.concurrency ?? parent?.concurrency;
    this.concurrency = concurrency === true ? Infinity : concurrency || 1;
    this.children = [];
    /** The children that wait to start, and how many have started and not ended. */
    this.queue = [];
    this.active = 0;
    this.isFinished = false;
    /** The first thing that went wrong. */
    this.failure = undefined;
    /** Collects what it lacks, once it has started. */
    this.scope = undefined;
    /** Ends the wait for its body. */
    this.interrupt = undefined;
    this.hooks = { before: [], after: [], beforeEach: [], afterEach: [] };
    // A hook that the parent gets later does not apply to this item's children.
    this.inherited = { beforeEach: parent?.beforeEach() ?? [], afterEach: parent?.afterEach() ?? [] };
    /** Settles when its `before` hooks have run. */
    this.ready = undefined;
    this.context = contextOf(this);
    parent?.children.push(this);
  }

  beforeEach() {
    return [...this.inherited.beforeEach, ...this.hooks.beforeEach];
  }

  afterEach() {
    return [...this.hooks.afterEach, ...this.inherited.afterEach];
  }

  fail(status, error) {
    if (!this.isFinished) this.failure ??= report.failure(status, error);
  }

  /** Runs `work` as soon as fewer children than `concurrency` are running. */
  schedule(work) {
    return new Promise((resolve) => {
      const start = async () => {
        this.active += 1;
        await work().catch(report.failLate);
        this.active -= 1;
        this.queue.shift()?.();
        resolve(undefined);
      };
      if (this.active < this.concurrency) start();
      else this.queue.push(start);
    });
  }
}

const root = new Item(undefined, [], { isSuite: true });

/** The suite or test to which a declaration belongs. */
const declaring = () => (current.owner instanceof Item ? current.owner : root);

/** Calls a test or hook, which may return a promise or take a callback. */
function call(owner, body, context, timeout) {
  return new Promise((resolve, reject) => {
    const end = (settle) => (value) => {
      calls.delete(interrupt);
      timers.clearTimeout(timer);
      settle(value);
    };
    const interrupt = end(reject);
    const timeOut = () => interrupt(new Error(`timed out after ${timeout}ms`));
    const timer = timeout < Infinity ? timers.setTimeout(timeOut, timeout).unref() : undefined;
    calls.add(interrupt);
    owner.interrupt = interrupt;
    current.owner = owner;
    try {
      Promise.resolve(body.length === 2 ? withCallback(body, context) : body.call(context, context)).then(
        end(resolve),
        interrupt,
      );
    } catch (error) {
      interrupt(error);
    }
  });
}

function withCallback(body, context) {
  const outcome = {};
  const promise = new Promise((resolve, reject) => Object.assign(outcome, { resolve, reject }));
  let count = 0;
  const returned = body.call(context, context, (error) => {
    count += 1;
    if (count === 2) throw new Error("the callback was called more than once");
    if (error) outcome.reject(error);
    else outcome.resolve();
  });
  if (returned instanceof Promise) throw new Error("it takes a callback, and also returned a promise");
  return promise;
}

/** Calls hooks in turn. The first that fails is an error of `item`. */
async function callHooks(hooks, item) {
  try {
    for (const { body, timeout } of hooks) await call({}, body, item.context, timeout);
  } catch (error) {
    item.fail("error", error);
  }
}

function addHook(item, kind, body, options) {
  const hook = { body: body ?? (() => {}), timeout: options?.timeout ?? Infinity };
  if (kind !== "before" || (item.options.isSuite && item !== root)) return void item.hooks[kind].push(hook);
  // The file or the test has already started, so the hook runs at once.
  const { owner } = current;
  item.ready = Promise.all([item.ready, callHooks([hook], item)]);
  current.owner = owner;
}

/** What a test or suite is given as `t`. */
function contextOf(item) {
  const count = () => void (item.plan && (item.plan.actual += 1));
  const counted =
    (method) =>
    (...values) =>
      count() ?? method(...values);
  const context = {
    name: item.name,
    fullName: item.path.join(" > "),
    skip: () => void (item.isSkipped = true),
    todo: () => void (item.isTodo = true),
    diagnostic: (text) => void host("log", `${text}\n`),
    // Like `only`, this has no effect without Node's `--test-only`.
    runOnly() {},
    plan(expected) {
      if (item.plan) throw new Error("cannot set plan more than once");
      item.plan = { expected, actual: 0 };
    },
    test: counted((...values) => declare(item, values, {})),
    get assert() {
      const methods = Object.entries(require("../../node/assert")).filter(([name]) => !/^[A-Z]|^strict$/.test(name));
      return guarded(Object.fromEntries(methods.map(([name, method]) => [name, counted(method)])), "t.assert.");
    },
    get mock() {
      return (item.mocks ??= require("./mock").tracker());
    },
  };
  for (const kind of HOOKS) context[kind] = (body, options) => addHook(item, kind, body, options);
  return guarded(context, "t.");
}

async function runTest(test) {
  const { parent } = test;
  if (parent.options.isSuite) await nextTurn();
  if (test.isFinished) return;
  if (parent.options.isSuite) report.begin(test.path);
  test.scope = openScope(parent.scope);
  if (parent.ready) await parent.ready;
  if (isAbandoned) test.fail("failed", new Error(`an earlier test stopped the file: ${STALLED}`));
  if (parent.failure?.status === "error") test.failure ??= parent.failure;
  if (test.body && !test.isSkipped && !test.failure) {
    if (test.options.plan) test.context.plan(test.options.plan);
    if (parent.beforeEach().length > 0) await callHooks(parent.beforeEach(), test);
    try {
      if (!test.failure) await call(test, test.body, test.context, test.timeout);
      const { expected, actual } = test.plan ?? {};
      if (expected !== actual) throw new Error(`plan expected ${expected} assertions but received ${actual}`);
    } catch (error) {
      test.fail("failed", error);
    }
    await callHooks([...(test.isSkipped ? [] : parent.afterEach()), ...test.hooks.after], test);
  }
  finish(test);
  current.owner = parent;
}

async function runSuite(suite) {
  const { parent } = suite;
  await nextTurn();
  if (isAsync(suite.body)) await call(suite, suite.body, suite.context, Infinity).catch(suite.failToLoad);
  await suite.declared;
  await parent.ready;
  if (suite.isFinished) return;
  suite.scope = openScope(parent.scope);
  if (parent.failure?.status === "error") suite.failure ??= parent.failure;
  const hasHooks = !suite.isSkipped && !suite.failure;
  if (hasHooks) await callHooks(suite.hooks.before, suite);
  const runAll = () => Promise.all(suite.children.map(start));
  suite.hasStarted = true;
  await call(suite, runAll, suite.context, suite.timeout).catch((error) => suite.fail("failed", error));
  if (hasHooks) await callHooks(suite.hooks.after, suite);
  finish(suite);
  current.owner = parent;
}

const start = (item) => item.parent.schedule(() => (item.options.isSuite ? runSuite(item) : runTest(item)));
const isAsync = (body) => body?.[Symbol.toStringTag] === "AsyncFunction";

/** Ends an item, and cancels whatever within it has not ended. */
function finish(item) {
  if (item.isFinished) return;
  for (const child of item.children) {
    if (!child.isFinished) child.failure ??= { ...report.failure("failed", new Error(CANCELLED)), isCancelled: true };
    finish(child);
    if (!item.options.isSuite && hasFailed(child)) item.failure ??= { status: "failed", message: "a subtest failed" };
  }
  item.isFinished = true;
  item.interrupt?.(new Error(CANCELLED));
  item.mocks?.restoreAll();
  item.lacks = item.scope?.close() ?? item.parent?.scope?.lacks();
  if (!report.isWithinTest(item)) report.finishAll(report.resultsOf(item));
}

const hasFailed = (item) => item.failure?.status === "failed" && !item.isTodo;

/** Runs a suite's body, which declares what is in it. */
function build(suite) {
  // Node does not run the body of a skipped suite. Here it runs only to name the skipped tests.
  suite.failToLoad = (error) => void (suite.isSkipped || suite.fail("load-error", error));
  // An asynchronous body waits for the suite's turn, so that what it declares later is known as its own.
  if (isAsync(suite.body)) return;
  const { owner } = current;
  current.owner = suite;
  try {
    suite.declared = Promise.resolve(suite.body?.call(suite.context, suite.context)).catch(suite.failToLoad);
  } catch (error) {
    suite.failToLoad(error);
  }
  current.owner = owner;
}

function declare(parent, values, preset) {
  if (parent.isFinished || parent.hasStarted) {
    report.failLate(new Error(`a test could not be started, because its parent \`${parent.name}\` had finished`));
    return Promise.resolve();
  }
  const item = new Item(parent, values, preset);
  if (item.options.isSuite) build(item);
  if (parent === root) return start(item).then(tearDownIfIdle);
  return parent.options.isSuite ? Promise.resolve() : start(item);
}

/** The file's `after` hooks run once, when it first has no test left to run. */
function tearDownIfIdle() {
  current.owner = undefined;
  if (root.active > 0 || root.hooks.after.length === 0) return;
  const item = new Item(undefined, [], { isSuite: true });
  item.path = ["(its after hooks)"];
  callHooks(root.hooks.after.splice(0), item).then(() => finish(item));
}

function declarer(isSuite) {
  const withOptions =
    (preset) =>
    (...values) =>
      declare(declaring(), values, { ...preset, isSuite });
  const variants = { skip: withOptions({ skip: true }), todo: withOptions({ todo: true }), only: withOptions({}) };
  return Object.assign(withOptions({}), variants);
}

const test = declarer(false);
const suite = declarer(true);
const api = Object.assign(test, { test, it: test, describe: suite, suite, mock: require("./mock").tracker() });
for (const kind of HOOKS) api[kind] = (body, options) => addHook(declaring(), kind, body, options);

module.exports = {
  api,
  areUnfinished: () => root.children.some((item) => !item.isFinished),
  /** Charges an uncaught error to the test that caused it, or to the file if that test has ended. */
  blame(error) {
    const { owner } = current;
    if (!(owner instanceof Item) || owner.options.isSuite || owner.isFinished) return report.failLate(error);
    owner.fail("failed", error);
    owner.interrupt?.(error);
  },
  /** Fails the newest call that is still under way, and returns whether there was one. */
  failStalled() {
    const interrupt = [...calls].at(-1);
    const isStalledTodo = (item) => (item.interrupt === interrupt ? item.isTodo : item.children.some(isStalledTodo));
    if (!interrupt) return false;
    isAbandoned ||= isStalledTodo(root);
    interrupt(new Error(STALLED));
    return true;
  },
};
