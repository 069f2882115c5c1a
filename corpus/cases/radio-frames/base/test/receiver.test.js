const assert = require("node:assert");
const test = require("node:test");

const { createReceiver } = require("../src/receiver");

test("a repeated frame is stored once", () => {
  const stored = [];
  const receive = createReceiver((...row) => stored.push(row));
  receive([0, 9, 255, 254]);
  receive([0, 9, 255, 254]);
  assert.deepStrictEqual(stored, [[9, -2]]);
});
