// Keeps track of what code has asked for that Node has and this runtime lacks.
//
// What is lacking still seems to be there, so that code which tests for it takes the path that it
// takes under Node. Using it throws, and the test is then unsupported even if the error is caught.
const host = require("./host");

/**
 * @typedef {object} Lacks
 * @property {string[]} used What was used. A test cannot pass after any of these.
 * @property {string[]} doubted What may differ from Node. It matters only if the test fails.
 */

/** A file, suite or test. What it lacks is also lacked by all that is within it. */
class Scope {
  used = new Set();
  doubted = new Set();

  /** @param {Scope} [parent] */
  constructor(parent) {
    this.parent = parent;
  }

  /** @returns {Lacks} */
  lacks() {
    const above = this.parent?.lacks() ?? { used: [], doubted: [] };
    return { used: [...this.used, ...above.used], doubted: [...this.doubted, ...above.doubted] };
  }

  /** @returns {Lacks} */
  close() {
    running.delete(this);
    return this.lacks();
  }
}

const file = new Scope();
/** Has every note of this instance. */
const everywhere = new Scope();
/** @type {Set<Scope>} */
const running = new Set();

/** @param {Scope} [parent] */
function openScope(parent = file) {
  const scope = new Scope(parent);
  running.add(scope);
  return scope;
}

/** Adds to each innermost scope, since it is not known which of two concurrent tests is running. */
function note(kind, feature) {
  const parents = new Set([...running].map((scope) => scope.parent));
  const innermost = [file, ...running].filter((scope) => !parents.has(scope));
  for (const scope of [everywhere, ...innermost]) scope[kind].add(feature);
}

/** Notes a use of what is lacking, and returns the error to throw. @param {string} feature */
function lack(feature) {
  note("used", feature);
  host("lacks", feature);
  return Object.assign(new Error(`${feature} is not supported in the javascript runtime`), { lacks: feature });
}

/** Notes a difference from Node that could make a test fail. @param {string} feature */
const doubt = (feature) => note("doubted", feature);

/** Names that code reads only to learn what kind of value it has. */
const PROBES = new Set(["then", "default", "__esModule", "toJSON", "asymmetricMatch", "$$typeof", "_isMockFunction"]);
const isProbe = (key) => typeof key === "symbol" || PROBES.has(key);
const standIns = new WeakSet();

/**
 * Stands for a function, class or object that is lacking, and for everything within it.
 * @param {string} name
 * @param {object} [present] The members that it does have.
 * @returns {any}
 */
function absent(name, present = {}) {
  const refuse = () => {
    throw lack(`\`${name}\``);
  };
  const target = Object.assign(function () {}, present);
  target.prototype = Object.create(guarded({}, `${name}.prototype.`));
  const members = new Map();
  const standIn = new Proxy(target, {
    apply: refuse,
    construct: refuse,
    get(_, key) {
      if (key === Symbol.toPrimitive || key === Symbol.iterator) return refuse;
      if (key in target || isProbe(key)) return target[key];
      if (!members.has(key)) members.set(key, absent(`${name}.${String(key)}`));
      return members.get(key);
    },
  });
  standIns.add(standIn);
  return standIn;
}

/**
 * Gives `object` a stand-in under each of these names that it does not have.
 * @template T
 * @param {T} object @param {string} prefix @param {string} names With spaces between them.
 * @returns {T}
 */
function withAbsent(object, prefix, names) {
  for (const name of names.trim().split(/\s+/)) {
    if (!(name in Object(object))) onDemand(object, name, () => absent(prefix + name), object !== globalThis);
  }
  return object;
}

/** Defines a property whose value is made when it is first read. */
function onDemand(object, name, make, enumerable = true) {
  function set(value) {
    Reflect.defineProperty(this ?? object, name, { value, writable: true, configurable: true, enumerable });
  }
  let made;
  function get() {
    made ??= { value: make() };
    if (Object.getOwnPropertyDescriptor(object, name)?.get === get) set.call(object, made.value);
    return made.value;
  }
  Object.defineProperty(object, name, { get, set, configurable: true, enumerable });
}

/** Notes a reading of any name that `object` does not have. @template T @param {T} object @returns {T} */
function guarded(object, prefix) {
  return new Proxy(Object(object), {
    get(target, key, receiver) {
      if (!(key in target) && !isProbe(key)) doubt(`\`${prefix}${String(key)}\``);
      return Reflect.get(target, key, receiver);
    },
  });
}

module.exports = {
  absent,
  allLacks: () => everywhere.lacks(),
  doubt,
  guarded,
  isAbsent: (value) => standIns.has(value),
  lack,
  onDemand,
  openScope,
  /** Makes the whole trial unsupported. Its tests still run, so that they can be compared. */
  withholdVerdict: (feature) => void host("unsupported", feature),
  withAbsent,
};
