// `EventTarget` and `AbortController`, with their events and signals.
const { nextTick, timers } = require("../loop");
const { invalidType } = require("../node/errors");

/** For each target, its listeners. */
const registered = new WeakMap();
const stopped = new WeakSet();

function entriesOf(target) {
  if (!registered.has(target)) registered.set(target, new Set());
  return registered.get(target);
}

const entriesFor = (target, type) => [...entriesOf(target)].filter((entry) => entry.type === type);
const isCapturing = (options) => Boolean(typeof options === "object" ? options?.capture : options);

class Event {
  constructor(type, { bubbles = false, cancelable = false, composed = false } = {}) {
    Object.assign(this, {
      bubbles,
      composed,
      isTrusted: false,
      target: null,
      currentTarget: null,
      timeStamp: performance.now(),
    });
    this.type = `${type}`;
    this.cancelable = cancelable;
    this.defaultPrevented = false;
  }

  preventDefault() {
    this.defaultPrevented = this.cancelable;
  }

  composedPath() {
    return this["currentTarget"] ? [this["currentTarget"]] : [];
  }

  stopPropagation() {}

  stopImmediatePropagation() {
    stopped.add(this);
  }
}

class CustomEvent extends Event {
  constructor(type, options) {
    super(type, options);
    this.detail = options?.detail ?? null;
  }
}

class EventTarget {
  addEventListener(type, listener, options) {
    const capture = isCapturing(options);
    const isKnown = entriesFor(this, type).some((entry) => entry.listener === listener && entry.capture === capture);
    if (!listener || isKnown || options?.signal?.aborted) return;
    entriesOf(this).add({ type, listener, capture, once: options?.once });
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener, options));
  }

  removeEventListener(type, listener, options) {
    for (const entry of entriesFor(this, type)) {
      if (entry.listener === listener && entry.capture === isCapturing(options)) entriesOf(this).delete(entry);
    }
  }

  dispatchEvent(event) {
    if (!(event instanceof Event)) throw invalidType("event", "an instance of Event", event);
    Object.assign(event, { target: this, currentTarget: this });
    for (const entry of entriesFor(this, event.type)) {
      if (stopped.has(event) || !entriesOf(this).has(entry)) continue;
      if (entry.once) entriesOf(this).delete(entry);
      try {
        if (typeof entry.listener === "function") entry.listener.call(this, event);
        else entry.listener.handleEvent(event);
      } catch (error) {
        nextTick(() => {
          throw error;
        });
      }
    }
    Object.assign(event, { currentTarget: null });
    return !event.defaultPrevented;
  }
}

/** Why each aborted signal was aborted. */
const reasons = new WeakMap();

function abort(signal, reason = new DOMException("This operation was aborted", "AbortError")) {
  if (signal.aborted) return signal;
  reasons.set(signal, reason);
  const event = new Event("abort");
  if (signal.onabort) signal.addEventListener("abort", signal.onabort);
  signal.dispatchEvent(event);
  return signal;
}

class AbortSignal extends EventTarget {
  static abort = (reason) => abort(new AbortSignal(), reason);

  static timeout(delay) {
    const signal = new AbortSignal();
    timers
      .setTimeout(
        () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")),
        delay,
      )
      .unref();
    return signal;
  }

  static any(signals) {
    const signal = new AbortSignal();
    for (const other of signals) {
      if (other.aborted) return abort(signal, other.reason);
      other.addEventListener("abort", () => abort(signal, other.reason));
    }
    return signal;
  }

  get aborted() {
    return reasons.has(this);
  }

  get reason() {
    return reasons.get(this);
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }
}

class AbortController {
  #signal = new AbortSignal();

  get signal() {
    return this.#signal;
  }

  abort(reason) {
    abort(this.#signal, reason);
  }
}

const classes = { AbortController, AbortSignal, CustomEvent, Event, EventTarget };
for (const [value, { prototype }] of Object.entries(classes)) {
  Object.defineProperty(prototype, Symbol.toStringTag, { value, configurable: true });
}

module.exports = { ...classes, listenersOf: (target, type) => entriesFor(target, type).map((entry) => entry.listener) };
