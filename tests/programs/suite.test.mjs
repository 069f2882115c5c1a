// Run both by Node and by our runner, which must agree on every result. Many are meant to fail.
import assert from "node:assert";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { afterEach, before, beforeEach, describe, it, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { n } from "./old.cjs";

const cyclic = () => {
  const value = {};
  return Object.assign(value, { value });
};
const pairs = {
  numbers: [1, "1"],
  zeros: [0, -0],
  nested: [{ a: [1, { b: 2 }] }, { a: [1, { b: 3 }] }],
  undefinedKey: [{ a: undefined }, {}],
  prototypes: [Object.create(null), {}],
  sets: [new Set([{ a: 1 }, 2]), new Set([2, { a: 1 }])],
  maps: [new Map([[1, 2]]), new Map([[1, 3]])],
  dates: [new Date(1), new Date(2)],
  errors: [new Error("a"), new Error("b")],
  bytes: [new Uint8Array([1]), new Uint8Array([1])],
  cycles: [cyclic(), cyclic()],
};
for (const [name, [a, b]] of Object.entries(pairs)) {
  test(`loose ${name}`, () => assert.deepEqual(a, b));
  test(`strict ${name}`, () => assert.deepStrictEqual(a, b));
}

const fail = () => {
  throw Object.assign(new RangeError("too far"), { code: 7 });
};
test("throws", () => assert.throws(fail, { message: /far/, code: 7 }));
test("throws another", () => assert.throws(fail, TypeError));
test("does not throw", () => assert.throws(() => {}));
test("rejects", () => assert.rejects(async () => fail(), RangeError));
test("fails later", () => sleep(20).then(fail));
test("fails in a timer", (_, done) => void setTimeout(() => done(fail())));
test("calls back", (_, done) => void setImmediate(done));
test("times out", { timeout: 10 }, () => sleep(200));
test("is skipped", { skip: true }, fail);
test("is to do", { todo: true }, fail);
test("recurses", () => assert.throws(function again() {
  again();
}));

test("mocks", (t) => {
  const emitter = new EventEmitter();
  const listener = t.mock.fn();
  emitter.once("x", listener).emit("x", Buffer.from("é").toString("hex"));
  assert.deepStrictEqual(listener.mock.calls[0].arguments, ["c3a9"]);
});

test("files", () => {
  const file = path.join(fs.mkdtempSync(path.join(tmpdir(), "t")), "a");
  fs.writeFileSync(file, fs.readFileSync(new URL("./data.json", import.meta.url)));
  assert.strictEqual(JSON.parse(fs.readFileSync(file, "utf8")).n, n);
});

describe("hooks", () => {
  const order = [];
  before(() => order.push("before"));
  beforeEach(() => order.push("each"));
  afterEach(() => order.push("after"));
  it("first", () => {});
  it("second", () => assert.deepStrictEqual(order, ["before", "each", "after", "each"]));
});
