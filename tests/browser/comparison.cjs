// The page that compares runs.

const assert = require("node:assert/strict");

module.exports = {
  async "a ranking is plotted with its intervals"(reader) {
    await reader.visit("ranking");
    const places = ".stratum > .plot";
    assert.deepEqual(await reader.texts(`${places} .name b`), ["1. all", "2. most", "3. few", "4. none"]);
    await reader.sees(`${places} .rate:nth-of-type(4)`, "19% 95% interval 4% to 46% possible ranks 3 to 4");
    const [tracks, intervals] = [await reader.boxes(`${places} .track`), await reader.boxes(`${places} .interval`)];
    const ends = [intervals[2].left, intervals[2].right].map((x) => Math.round((100 * (x - tracks[2].left)) / tracks[2].width));
    assert.deepEqual(ends, [4, 46]);
    await reader.sees(".differences", "most against few Told apart", "+75 points", "all against most Not told apart");
    await reader.sees(".summaries", "any of 2 runs may be first");
  },

  async "only the cases that differ are listed, and open with the answers side by side"(reader) {
    await reader.visit("pair");
    await reader.sees("h1", "B against A: better");
    const cases = await reader.texts(".cases tbody th");
    assert.deepEqual(cases.toSorted(), Array.from({ length: 12 }, (_, index) => `c${index + 3}`).sort());
    await reader.page.focus(".cell");
    await reader.press("ArrowRight", "Enter");
    await reader.opened("c10");
    await reader.sees(".pane:first-child", "A: few", "uncapped: missed");
    await reader.sees(".pane:last-child", "B: most", "ceiling lost");
    const [a, b] = await reader.boxes(".pane");
    assert.ok(a.top === b.top && a.right <= b.left);
    await reader.click("dialog button", "Next");
    await reader.opened("c11");
    await reader.back();
    await reader.closed();

    await reader.visit("same");
    await reader.sees(".stratum", "Cases on which the runs differ There are none.");
  },

  async "with many runs the reader chooses which answers to see"(reader) {
    await reader.visit("ranking", "#c15/1/1");
    const outcomes = () => reader.texts(".pane .badge");
    assert.match((await outcomes()).join(), /wrong.*wrong.*right/s);
    await reader.page.focus(".pane select");
    await reader.page.select(".pane select", "all");
    assert.match((await outcomes()).join(), /right.*wrong.*right/s);
    assert.equal((await reader.focus()).name, "Run");
  },

  async "a comparison of tasks has the official verdict and each side's tests"(reader) {
    await reader.visit("task-pair");
    await reader.click(".stratum summary", "More figures");
    await reader.until(() => document.body.innerText.includes("solved official"));
    await reader.follow("#solved/1/1");
    await reader.sees(".pane:first-child .test", "failed");
    await reader.sees(".pane:last-child .test", "passed");
  },
};
