import assert from "node:assert/strict";
import { test } from "node:test";

import { clamp } from "./clamp.mjs";

test("a value in range is kept", () => {
  assert.equal(clamp(5, 0, 10), 5);
});

test("a high value is limited", () => {
  assert.equal(clamp(11, 0, 10), 10);
});
