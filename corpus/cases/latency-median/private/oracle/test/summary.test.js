import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { summarise } from "../src/summary.js";

describe("the median", () => {
  it("is the middle sample", () => {
    assert.deepEqual(summarise([71, 9, 10]), { mean: 30, median: 10 });
  });

  it("is between the two middle samples", () => {
    assert.equal(summarise([4, 1, 3, 2]).median, 2.5);
  });
});
