const assert = require("node:assert");
const test = require("node:test");

const { createClient } = require("../src/client");

async function ticks(n) {
  while (n-- > 0) await null;
}

test("any interleaving of calls and 401s makes two token requests", async () => {
  for (let issuing = 0; issuing < 4; issuing++) {
    for (let start = 0; start < 12; start++) {
      for (let slow = 0; slow < 16; slow++) {
        let issued = 0;
        let flying = 0;
        const call = createClient(
          async () => {
            assert.strictEqual(++flying, 1);
            await ticks(issuing);
            flying--;
            return `t${++issued}`;
          },
          async (delay, token) => {
            await ticks(delay);
            return { status: token === "t1" ? 401 : 200 };
          },
        );
        const all = await Promise.all([call(0), call(slow), ticks(start).then(() => call(0))]);
        assert.deepStrictEqual(all.map((r) => r.status), [200, 200, 200]);
        assert.strictEqual(issued, 2);
      }
    }
  }
});

test("a failure, even a synchronous one, is not kept", async () => {
  let n = 0;
  const call = createClient(
    () => {
      if (++n === 1) throw new Error("down");
      return n === 2 ? Promise.reject(new Error("down")) : "t";
    },
    async () => ({ status: 200 }),
  );
  await assert.rejects(call(), /down/);
  await assert.rejects(call(), /down/);
  assert.strictEqual((await call()).status, 200);
  assert.strictEqual(n, 3);
});
