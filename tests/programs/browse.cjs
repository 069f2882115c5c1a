// Drives a report in Chromium, with the network off: `browse.cjs small|large FILE`.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const [scenario, file] = process.argv.slice(2);
const address = pathToFileURL(file).href;
const focused = (page) => page.locator(":focus").getAttribute("aria-label");
const press = async (page, ...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};

// The least contrast of any text with what is behind it, as WCAG measures it.
function leastContrast(root) {
  const style = (element) => element.ownerDocument.defaultView.getComputedStyle(element);
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = style(element).backgroundColor;
    return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
  };
  const texts = [...root.querySelectorAll("*")].filter((element) => element.firstChild?.nodeType === 3);
  const ratios = texts.map((element) => light(style(element).color) / light(behind(element)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}

const scenarios = {
  async small(page) {
    assert.match(await page.locator(".rate").first().innerText(), /recall[^]*100%[^]*4 of 4/);
    const interval = await page.locator(".interval").first().boundingBox();
    const plot = await page.locator(".plot").first().boundingBox();
    assert.ok(Math.abs(interval.width / plot.width - 0.842) < 0.01, "the interval of two clusters");

    await press(page, "Tab");
    assert.match(await focused(page), /^a-very-long.*repeat 1: failed$/);
    await press(page, "Enter");
    assert.match(await page.locator("dialog").innerText(), /<i>why<\/i>/);
    await press(page, "Escape", "ArrowDown", "ArrowRight", "ArrowRight");
    assert.equal(await focused(page), "case-0, repeat 2: right");
    await press(page, "Enter");
    assert.match(await page.locator(".cause").innerText(), /uncapped: matched[^]*capped/);
    assert.match(await page.locator(".line.added:has(+ .finding)").innerText(), /^2\s+\+ +return n$/);
    assert.ok((await page.locator("dialog").innerText()).includes("</script><img src=x onerror='window.hit=1'><!-- \\u{1b}[31m\\u{202e}"));
    assert.deepEqual([await page.locator("img").count(), await page.evaluate("window.hit")], [0, undefined]);
    await press(page, "Shift+Tab", "Enter");
    assert.ok(page.url().endsWith("#case-1/1"));
    await page.reload();
    assert.equal(await page.locator("dialog h2").innerText(), "case-1, repeat 1: right");

    const grounds = new Set();
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      grounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
      for (const part of ["main", "dialog"]) {
        const contrast = await page.locator(part).evaluate(leastContrast);
        assert.ok(contrast >= 4.5, `${colorScheme} ${part}: ${contrast}`);
      }
    }
    assert.equal(grounds.size, 2);

    await page.setViewportSize({ width: 360, height: 640 });
    const overflow = (element) => element.scrollWidth - element.clientWidth;
    assert.equal(await page.locator("dialog").evaluate(overflow), 0);
    await press(page, "Escape");
    await page.locator("summary").click();
    assert.equal(await page.locator("html").evaluate(overflow), 0);
  },

  async large(page) {
    assert.equal(await page.locator("button.cell").count(), 10000);
    await press(page, "Tab", "End", "Enter");
    assert.equal(await page.locator("dialog h2").innerText(), "case-9, repeat 200: wrong");
    await press(page, "Escape", "Tab");
    assert.equal(await page.locator(":focus").innerText(), "Figures for each case");
  },
};

async function main() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ offline: true });
    const troubles = [];
    page.on("pageerror", (error) => troubles.push(error.message));
    page.on("console", (message) => troubles.push(message.text()));
    page.on("request", (request) => request.url().startsWith(address) || troubles.push(request.url()));
    await page.goto(address);
    await scenarios[scenario](page);
    assert.deepEqual(troubles, []);
  } finally {
    await browser.close();
  }
}

main();
