const assert = require("node:assert");
const test = require("node:test");

const { receiver } = require("../sdk/receiver");
const { Outbox } = require("../src/outbox");

test("a delivery survives a ten minute outage", async () => {
  let now = 0;
  const got = [];
  const clock = () => now;
  const mac = (secret, text) => Buffer.from(secret + text).toString("hex");
  const accept = receiver({ mac, equal: Object.is, secret: "k", clock }, (e) => got.push(e));
  const outbox = new Outbox({ mac, clock, post: async (r) => (now < 600_000 ? 503 : accept(r)) });
  outbox.publish({ url: "https://partner.example/", secret: "k" }, { n: 1 });
  for (; now < 7_200_000; now += 60_000) await outbox.flush();
  assert.deepStrictEqual(got, [{ n: 1 }]);
});
