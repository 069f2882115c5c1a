// QuickJS frees an object as soon as nothing refers to it, and V8 seldom does within a test. So
// nothing that a `WeakRef` or a `FinalizationRegistry` was given is ever freed here.
const kept = [];

for (const name of ["WeakRef", "FinalizationRegistry"]) {
  globalThis[name] = globalThis[name].prototype.constructor = new Proxy(globalThis[name], {
    construct(target, values, newTarget) {
      kept.push(values[0]);
      return Reflect.construct(target, values, newTarget);
    },
  });
}
require("./replace").replaceMethod(FinalizationRegistry.prototype, "register", (original, self, values) => {
  kept.push(values[0]);
  return original.apply(self, values);
});

module.exports = {};
