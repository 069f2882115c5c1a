const assert = require("node:assert");
const test = require("node:test");

const { receiver } = require("../sdk/receiver");
const { Outbox } = require("../src/outbox");

const mac = (secret, text) => Buffer.from(secret + text).toString("hex");
const partner = { url: "https://partner.example/hook", secret: "s" };

function setup() {
  const world = { now: 0, up: true, got: [] };
  const clock = () => world.now;
  const accept = receiver({ mac, equal: Object.is, secret: "s", clock }, (e) => world.got.push(e));
  world.outbox = new Outbox({ mac, clock, post: async (r) => (world.up ? accept(r) : 503) });
  return world;
}

test("an event is delivered", async () => {
  const world = setup();
  world.outbox.publish(partner, { total: 5 });
  await world.outbox.flush();
  assert.deepStrictEqual(world.got, [{ total: 5 }]);
});
