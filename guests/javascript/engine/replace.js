// Replaces a method of the engine with one that acts as V8's does.
"use strict";

/**
 * The new method keeps the old one's name and length, and is no constructor.
 * @param {any} object @param {string} name
 * @param {(original: Function, self: any, values: any[]) => any} body
 */
function replaceMethod(object, name, body) {
  const original = object[name];
  const method = {
    [name](...values) {
      return body(original, this, values);
    },
  }[name];
  Object.defineProperty(method, "length", { value: original.length });
  object[name] = method;
}

module.exports = { replaceMethod };
