const assert = require("node:assert");
const test = require("node:test");

const { Window } = require("../src/window");

const STEPS = [-33, -32, -31, -1, 0, 1, 2, 31, 32, 33, 64, 32767, -32768];

for (const first of [0, 65520]) {
  test(`agrees with a set of unwrapped counters, from ${first}`, () => {
    for (const a of STEPS) for (const b of STEPS) for (const c of STEPS) {
      const window = new Window();
      const seen = new Set([first]);
      let newest = first;
      assert.strictEqual(window.accept(first), true);
      const offer = (n) => {
        const fresh = n >= newest - 32 && !seen.has(n);
        if (window.accept(n & 0xffff) !== fresh) assert.fail(`${[a, b, c]} at ${n}`);
        if (fresh) seen.add(n);
        newest = Math.max(newest, n);
      };
      for (const step of [a, b, c]) offer(newest + step);
      for (let behind = 0; behind <= 34; behind++) offer(newest - behind);
    }
  });
}
