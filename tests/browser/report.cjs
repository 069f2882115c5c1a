// What the report of one run says.

const assert = require("node:assert/strict");
const { statSync } = require("node:fs");
const { join } = require("node:path");

const MAIN = ".stratum:nth-of-type(2)";
const EIGHT = ".stratum:nth-of-type(3)";

module.exports = {
  async "a failed attempt shows the start and the end of its output"(reader) {
    await reader.visit("reviews", "#bad-key/1");
    await reader.sees(".stdout pre", "invalid API key");
    await reader.follow("#half-answer/1");
    await reader.sees(".stdout pre", '{"verdict": "clean", "findings": [{"tit');
    await reader.follow("#long-stack/1");
    await reader.sees(".stderr", "no config file at frame 1 ", "bytes left out here", "frame 5000 ");
    await reader.visit("tasks", "#crashed/1");
    await reader.sees(".try", "The agent says I will start.", "Keep it short.", "out of ideas");
  },

  async "a task shows each test with its result"(reader) {
    await reader.visit("tasks", "#unsolved/1");
    assert.deepEqual(await reader.texts(".test > b"), [...Array(6).fill("failed"), "passed"]);
    await reader.sees(".test", "test_15", "assert 15 == 10", "test_low");
    await reader.follow("#solved/1");
    await reader.sees(".test.right", "test_high");
  },

  async "the control and the worst case are given in words, and the value hides neither mark"(reader) {
    await reader.visit("reviews");
    await reader.sees(`${EIGHT} .rate:nth-of-type(3)`, "verdict accuracy", "100%", "worst case 100%", "best control 100%");
    const [floor, worst, value] = await Promise.all(
      ["floor", "worst", "value"].map(async (mark) => (await reader.boxes(`${EIGHT} .rate:nth-of-type(3) .track .${mark}`))[0]),
    );
    assert.ok(floor.height > 0 && floor.bottom <= value.top && worst.height > 0 && worst.top >= value.bottom);
    const [[track], [interval]] = [await reader.boxes(`${EIGHT} .track`), await reader.boxes(`${EIGHT} .interval`)];
    assert.ok(Math.abs(interval.width / track.width - 0.523) < 0.01, "the interval of 1 in 8 is from 0.3% to 52.7%");
  },

  async "one in eight is 13%, as in the terminal"(reader) {
    await reader.visit("reviews");
    await reader.sees(`${EIGHT} .rate:nth-of-type(2)`, "recall", "13% 2 of 16 95% interval 0% to 53%");
  },

  async "a finding is at its line however it is cited"(reader) {
    await reader.visit("reviews", "#cited/1");
    const placed = await reader.page.$$eval(".diff .note", (notes) =>
      notes.map((note) => [note.lastChild, note.closest("details").querySelector("code"), note.previousSibling.firstChild].map((each) => each.textContent)),
    );
    assert.deepEqual(placed, [
      ["cites b/src/x.py", "src/x.py", "1"],
      ["cites src/x.py:2", "src/x.py", "2"],
      ["cites café.py", "café.py", "2"],
    ]);
    await reader.sees(".finding:last-child", "src/other.py", "not at a line of the diff");
    await reader.click(".finding:nth-of-type(3) button");
    assert.deepEqual(await reader.focus(), { name: "Finding 3: unexpected cites café.py", isInView: true });
  },

  async "right means one thing in the cells and in the counts"(reader) {
    await reader.visit("shotgun");
    await reader.sees(".tally", "0 of 2");
    assert.deepEqual(await reader.texts(".cell.right"), []);
    await reader.visit("reviews");
    await reader.sees('tr:has([href="#noisy/1"])', "0 of 2", "5 false positives", "½");
    await reader.sees('tr:has([href="#right/1"])', "2 of 2", "✓");
  },

  async "a filter finds the misses, also one beside a referral, and a row opens its attempt"(reader) {
    await reader.visit("reviews");
    await reader.click(`${MAIN} .filters button`, "Missed");
    assert.deepEqual(await reader.texts(`${MAIN} .cases tbody th`), ["cited", "long-diff", "miss-and-referral"]);
    await reader.sees('tr:has([href="#miss-and-referral/1"])', "missed second; referred uncapped", "×");
    await reader.page.type(`${MAIN} input`, "REFER");
    await reader.click(`${MAIN} .remarks`);
    await reader.opened("miss-and-referral, repeat 1");
    await reader.sees("dialog nav", "1 of 2");
  },

  async "a failure's kind is beside its own status, and its tries are listed"(reader) {
    await reader.visit("reviews");
    await reader.sees("main header", "6 crashed, 2 malformed, 2 through the provider's fault (2 rate-limit)");
    await reader.follow("#rate-limit/1");
    await reader.sees(".try", "Try 1 of 2: provider failure (rate-limit)", "Try 2 of 2", "slow down");
  },

  async "the run, its results and all its limitations are at the top"(reader) {
    await reader.visit("reviews");
    assert.match(await reader.sees("main header", "Run run"), /\d{4}-\d\d-\d\d/);
    await reader.sees(".summaries", "one-in-eight 13% recall", "unanswered no result");
    const [[limitations], [plot]] = [await reader.boxes(".limitations"), await reader.boxes(".plot")];
    assert.ok(limitations.top < 500 && limitations.bottom < plot.top);
    await reader.sees(".limitations li:first-child", "Warning: The run is incomplete");
    await reader.click(".limitations summary");
    await reader.until(() => document.querySelectorAll(".limitations details a").length === 19);
    assert.doesNotMatch(await reader.sees(".limitations", "silent-crash"), /and \d+ more/);
    await reader.click("summary", "What the terms mean");
    await reader.until(() => document.body.innerText.includes("A known defect in a change."));
    const lower = await reader.texts(`${EIGHT} .name:has(.direction) b`);
    assert.deepEqual(lower, ["false clean", "false blocked", "false positive", "duplicate noise"]);
  },

  async "an attempt says why it got its grade"(reader) {
    await reader.visit("reviews", "#explained/1");
    await reader.sees(".outcome", "1 false positive; 1 fabricated citation");
    await reader.sees(".cause.right", "expected severity blocking", "code_under_test.py, line 2", "any of uncapped, unbounded", "severity is minor");
    await reader.sees(".cause.unknown", "unbounded: missed");
    await reader.sees(".finding.right", "return max(n, 99)", "Fabricated citation");
    await reader.sees(".finding.wrong", "Finding 2: false positive", "One letter is enough.");
    await reader.sees(".finding.unknown", "It is minor, so it is no false positive.");
    await reader.sees("dialog", "Results never pass ten.", "pytest tests passed (9 passed)");
    await reader.sees(".line.defect", "2 + return n");
    await reader.follow("#long-diff/1");
    await reader.sees("dialog .notice", "only its start is shown");
    await reader.sees("dialog", "The review has no findings.");
    await reader.visit("tasks", "#official/1");
    await reader.sees("dialog", "The agent made no change that counts.");
  },

  async "an empty rate, coloured output and a conversation are in plain words"(reader) {
    await reader.visit("reviews", "", 390);
    const text = await reader.sees(".stratum:last-of-type .rate:nth-of-type(2)", "no result", "worst case 0%");
    assert.doesNotMatch(text, /0 of 0| - /);
    await reader.follow("#long-stack/1");
    assert.doesNotMatch(await reader.sees("dialog", "no config file"), /1b|\[0m|\[K/);
    await reader.visit("tasks", "#solved/1", 390);
    const turns = (await reader.texts(".turn")).map((turn) => turn.replace(/\s+/g, " "));
    assert.deepEqual(turns, ["The agent says Done.", "The developer changes the goal Keep it short.", "The agent says Done."]);
  },

  async "both of SWE-bench's verdicts are shown, with why they differ"(reader) {
    await reader.visit("tasks");
    await reader.sees(".summaries", "solved, by the official rules: 100%");
    await reader.sees(".rate", "solved, by the official rules");
    await reader.click(".filters button", "Verdicts differ");
    await reader.click(".cell");
    await reader.opened("official");
    await reader.sees(".verdict", "Not solved by evalbox's rules", "Solved by the official rules");
    await reader.sees("dialog", "its changes to tests or their settings decide the result", "conftest.py It could change which tests run", "must go from failing to passing");
  },

  async "a warning about likely forgery leads to the flagged line"(reader) {
    await reader.visit("tasks");
    await reader.click(".serious a", "hostile");
    await reader.opened("hostile");
    await reader.sees(".flag", "detects tests", "code_under_test.py:4");
    await reader.sees(".line:has(+ .note)", "sys.modules");
    await reader.press("Escape");
    await reader.closed();
    assert.deepEqual(await reader.focus(), { name: "hostile", isInView: true });
  },

  async "a mined case shows its proof, the rulings on it and its scores"(reader) {
    await reader.visit("judged", "#mined/1");
    await reader.sees("dialog", "Regression.", "commit 1a2b3c", "2024-03-01", "commit 4d5e6f", "2024-05-02", "test_high", "The case is open-ended");
    await reader.sees(".cause", "uncapped: matched by finding 1", "The grader: missed", "The judge wise ruled", "the review states it", "It names the cap.");
    await reader.sees(".judgement", "tone.clear: 4 of 5", "changes_required major: no");
    await reader.follow("#clean/1");
    await reader.sees("dialog", "No defect in this change is known.");
    await reader.follow(`#${encodeURIComponent("<img src=x onerror=window.hit=1>#%41")}/1`);
    await reader.sees(".cause", "uncapped: missed", "ada <img src=x> ruled", "does not state it");
  },

  async "an old run says what it did not store"(reader) {
    await reader.visit("old", "#cap/1");
    await reader.sees("dialog", "did not store the case's criteria");
  },

  async "ten thousand attempts are drawn a page at a time, and each can be reached"(reader) {
    const bytes = statSync(join(reader.folder, "large.html")).size;
    assert.ok(bytes < 15e6, `${bytes} bytes`);
    await reader.visit("large");
    const elements = () => reader.page.evaluate(() => document.querySelectorAll("*").length);
    assert.ok((await elements()) < 2000);
    await reader.sees(".filters", "All 10,000");
    await reader.click(".pager button", "Next page");
    await reader.sees(".pager", "11 to 20 of 100 cases");
    await reader.follow("#case-99/99");
    await reader.click("dialog button", "Next");
    await reader.sees("dialog", "10000 of 10000", "Answer 9999.");
    await reader.press("Escape");
    await reader.closed();
    assert.deepEqual(await reader.focus(), { name: "case-99, repeat 100: wrong; missed uncapped", isInView: true });
    assert.ok((await elements()) < 2000);
    await reader.click(".filters button", "Missed");
    assert.deepEqual(await reader.texts(".cell"), ["×"]);
  },
};
