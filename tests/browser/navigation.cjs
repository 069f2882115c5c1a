// Moving about a report: the Back button, links and the keyboard.

const assert = require("node:assert/strict");

const scrolled = (reader) => reader.page.evaluate(() => [scrollY, document.querySelector("dialog").scrollTop]);

module.exports = {
  async "Back returns to the overview, and an unknown link says so"(reader) {
    await reader.visit("reviews");
    await reader.click('.cell[href="#cited/1"]');
    await reader.opened("cited, repeat 1");
    await reader.click("dialog button", "Next");
    await reader.opened("cited, repeat 2");
    await reader.back();
    await reader.closed();
    await reader.sees("h1", "sh");

    await reader.follow("#noisy/2");
    await reader.opened("noisy, repeat 2");
    await reader.back();
    await reader.closed();

    for (const hash of ["#nothing/1", "#noisy/3", "#%E0%A4", "#constructor/length"]) {
      await reader.follow(hash);
      await reader.sees("[role=alert]", `This page has nothing at ${hash}`);
    }
    await reader.visit("reviews", "#noisy/2");
    await reader.opened("noisy, repeat 2");
    await reader.click("dialog button", "Close");
    await reader.closed();
    assert.match((await reader.focus()).name, /^noisy, repeat 2/);
  },

  async "Next starts at the top and stays in the stratum, and the page behind stays still"(reader) {
    await reader.visit("reviews");
    await reader.click('.cell[href="#long-stack/1"]');
    await reader.opened("long-stack, repeat 1");
    const [behind] = await scrolled(reader);
    await reader.press("End");
    await reader.until(() => document.querySelector("dialog").scrollTop > 1000);
    await reader.until(() => {
      const { scrollTop, scrollHeight, clientHeight } = document.querySelector("dialog");
      return scrollHeight - scrollTop - clientHeight < 2;
    });
    await reader.press("End");
    await reader.click("dialog button", "Next");
    await reader.opened("long-stack, repeat 2");
    assert.deepEqual(await scrolled(reader), [behind, 0]);
    await reader.press("End", "Escape");
    await reader.closed();
    assert.deepEqual(await reader.focus(), { name: "long-stack, repeat 2: failed; crashed", isInView: true });

    await reader.follow("#right/2");
    await reader.click("dialog button", "Next");
    await reader.sees("dialog header", "right, repeat 2", "20 of 20");
  },

  async "the keyboard reaches every attempt"(reader) {
    await reader.visit("tasks");
    const tabTo = async (pattern) => {
      for (let presses = 0; !pattern.test((await reader.focus()).name); presses++) {
        assert.ok(presses < 30, `Tab does not reach ${pattern}`);
        await reader.press("Tab");
      }
    };
    await tabTo(/^Not solved \d$/);
    await reader.press("Enter");
    await tabTo(/^official, repeat 1/);
    await reader.press("End");
    assert.match((await reader.focus()).name, /^unsolved, repeat 1/);
    await reader.press("ArrowUp");
    await reader.press("Enter");
    await reader.opened("official");
    await reader.page.keyboard.down("Shift");
    await reader.press("Tab");
    await reader.page.keyboard.up("Shift");
    await reader.press("Enter");
    await reader.opened("unsolved");
    assert.equal((await reader.focus()).name, "Next");
    await reader.press("Escape");
    await reader.closed();
    assert.match((await reader.focus()).name, /^unsolved, repeat 1/);

    await reader.visit("reviews");
    await reader.page.focus(".cell");
    await reader.press("ArrowDown", "ArrowRight", "ArrowRight");
    assert.match((await reader.focus()).name, /^cited, repeat 2/);
    await reader.press("ArrowLeft", "Home", "Tab");
    assert.equal((await reader.focus()).name, "More figures");
  },
};
