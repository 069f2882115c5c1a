const assert = require("node:assert");
const test = require("node:test");

const { query } = require("./query");

test("a list repeats its key", () => {
  assert.strictEqual(query({ tag: ["a&b", "c"] }), "tag=a%26b&tag=c");
});

test("only undefined is left out", () => {
  assert.strictEqual(query({ a: undefined, b: 0, c: "" }), "b=0&c=");
});
