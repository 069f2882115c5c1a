// `node:test`. Tests run one at a time, in the order in which they were declared.
const host = require("./host");
const { guarded } = require("./lacks");
const { timers } = require("./loop");

const HOOKS = ["before", "after", "beforeEach", "afterEach"];

/** A suite or a test. */
class Item {
  constructor(parent, values, preset) {
    this.body = values.find((value) => typeof value === "function");
    this.options = { ...values.find((value) => typeof value === "object"), ...preset };
    const name = values.find((value) => typeof value === "string") ?? (this.body?.name || "<anonymous>");
    this.name = name;
    this.path = parent ? [...parent.path, name] : [];
    this.parent = parent;
    this.children = [];
    this.hooks = Object.fromEntries(HOOKS.map((hook) => [hook, []]));
  }

  /** An option of this item or of one around it. */
  has(option) {
    return Boolean(this.options[option]) || Boolean(this.parent?.has(option));
  }

  /** Outermost first. */
  inherited(hook) {
    return [...(this.parent?.inherited(hook) ?? []), ...this.hooks[hook]];
  }
}

const root = new Item(undefined, [], { isSuite: true });
let declaring = root;
/** The contexts of the tests under way, innermost last. */
const running = [];
/** Ends the wait for the test or hook under way. */
const interrupts = [];

function describeError(error) {
  const place = String(error?.stack).match(/\/tree\/([^:\n]+:\d+)/);
  const text = error instanceof Error ? String(error) : require("./inspect").inspect(error);
  return `${place ? `${place[1]}: ` : ""}${text}`.slice(0, 1000);
}

/** Calls a test or hook, which may return a promise or take a callback. */
async function call(body, context, timeout = Infinity) {
  let timer;
  try {
    await new Promise((resolve, reject) => {
      interrupts.push(reject);
      if (timeout < Infinity) timer = timers.setTimeout(reject, timeout, new Error(`timed out after ${timeout}ms`));
      const returned = body.call(context, context, (error) => (error ? reject(error) : resolve(undefined)));
      if (body.length < 2) Promise.resolve(returned).then(resolve, reject);
    });
  } finally {
    timers.clearTimeout(timer);
    interrupts.pop();
  }
}

async function callAll(hooks, context) {
  for (const hook of hooks) await call(hook, context);
}

function contextOf(test, results) {
  const state = { queue: Promise.resolve(), mocks: undefined };
  const context = {
    name: test.name,
    skip: () => void (test.options.skip = true),
    todo: () => void (test.options.todo = true),
    diagnostic: (text) => host("log", `${text}\n`),
    test(...values) {
      const first = test.hooks.before.splice(0);
      const subtest = () => runTest(new Item(test, values), results);
      return (state.queue = state.queue.then(() => callAll(first, context)).then(subtest));
    },
    get assert() {
      return require("./assert");
    },
    get mock() {
      return (state.mocks ??= require("./mock").tracker());
    },
  };
  for (const hook of HOOKS) context[hook] = (body) => void test.hooks[hook].push(body);
  return { state, context: guarded(context, "t.") };
}

/** Adds the test's result to `results`, and those of its subtests after it. */
async function runTest(test, results) {
  const result = { path: test.path, status: "passed", message: "" };
  const inner = [];
  const { state, context } = contextOf(test, inner);
  const stage = (status, work) =>
    work().catch((error) => {
      if (result.status !== "passed") return;
      const unloadable = error?.isLoadError || (error instanceof SyntaxError && /^\s*at \/tree/.test(error.stack));
      Object.assign(result, { status: unloadable ? "load-error" : status, message: describeError(error) });
    });
  if (test.body && !test.has("skip")) {
    running.push(context);
    await stage("error", () => callAll(test.parent.inherited("beforeEach"), context));
    if (result.status === "passed") await stage("failed", () => call(test.body, context, test.options.timeout));
    await stage("error", () => state.queue);
    await stage("error", () => callAll([...test.hooks.after, ...test.parent.inherited("afterEach").reverse()], context));
    state.mocks?.restoreAll();
    running.pop();
  }
  if (result.status === "passed" && inner.some(({ status }) => status === "failed")) {
    Object.assign(result, { status: "failed", message: "a subtest failed" });
  }
  if (test.has("todo") && test.body) result.status = result.status === "passed" ? "passed" : "xfailed";
  else if (!test.body || (test.has("skip") && result.status === "passed")) result.status = "skipped";
  results.push(result, ...inner);
}

async function runSuite(suite, file) {
  const name = (path) => `${file}::${path.join(" > ")}`;
  declaring = suite;
  await suite.declared;
  const skipped = suite.has("skip");
  if (!skipped) await callAll(suite.hooks.before, { name: suite.name });
  for (const child of suite.children) {
    if (child.options.isSuite) {
      await runSuite(child, file);
      continue;
    }
    const results = [];
    host("begin", name(child.path));
    await runTest(child, results);
    results.forEach(({ path, status, message }, index) => {
      if (index > 0) host("begin", name(path));
      host("finish", status, message);
      host("log", `${status} ${name(path)}\n${message && `${message}\n`}`);
    });
  }
  if (!skipped) await callAll(suite.hooks.after, { name: suite.name });
}

function declarer(isSuite) {
  const declare = (preset) => (...values) => {
    if (running.length > 0 && !isSuite) return running.at(-1).test(...values);
    const [parent, item] = [declaring, new Item(declaring, values, { ...preset, isSuite })];
    parent.children.push(item);
    if (isSuite) {
      declaring = item;
      Object.assign(item, { declared: item.body?.({ name: item.name }) });
      declaring = parent;
    }
    return Promise.resolve();
  };
  return Object.assign(declare({}), { skip: declare({ skip: true }), todo: declare({ todo: true }), only: declare({}) });
}

const [test, suite] = [declarer(false), declarer(true)];
const api = Object.assign(test, { test, it: test, describe: suite, suite, mock: require("./mock").tracker() });
for (const hook of HOOKS) api[hook] = (body) => void declaring.hooks[hook].push(body);

module.exports = {
  api,
  describeError,
  run: (file) => runSuite(root, file),
  /** Fails the test or hook under way, and returns whether there was one. */
  interrupt(error) {
    interrupts.at(-1)?.(error);
    return interrupts.length > 0;
  },
};
