const assert = require("node:assert");
const test = require("node:test");

const { createClient } = require("../src/client");

test("retries once with a new token", async () => {
  let n = 0;
  const call = createClient(
    async () => `t${++n}`,
    async (_, token) => ({ status: token === "t1" ? 401 : 200 }),
  );
  assert.strictEqual((await call("/parcels")).status, 200);
  assert.strictEqual(n, 2);
});
