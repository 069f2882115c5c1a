// What a reader does with a page, and what they see on it.

const assert = require("node:assert/strict");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");

exports.Reader = class Reader {
  constructor(page, folder) {
    this.page = page;
    this.folder = folder;
  }

  // Loads a page afresh, with no history of its own.
  async visit(name, hash = "", width = 1200) {
    await this.page.goto("about:blank");
    await this.page.setViewport({ width, height: 800 });
    await this.page.goto(pathToFileURL(join(this.folder, `${name}.html`)).href + hash);
  }

  // Does what pasting a link to the same page does.
  async follow(hash) {
    await this.page.evaluate((hash) => new Promise((done) => {
      addEventListener("hashchange", () => done(), { once: true });
      location.hash = hash;
    }), hash);
  }

  async back() {
    await this.page.evaluate(() => history.back());
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  // Clicks the element that fits the selector, and whose text starts with `start`.
  async click(selector, start = "") {
    const find = (selector, start) => [...document.querySelectorAll(selector)].find((each) => each.textContent.startsWith(start));
    const element = (await this.page.evaluateHandle(find, selector, start)).asElement();
    assert.ok(element, `no ${selector} starts with "${start}"`);
    await element.click();
  }

  until(condition, ...values) {
    return this.page.waitForFunction(condition, { polling: 20 }, ...values);
  }

  opened(title) {
    return this.until((title) => document.querySelector("dialog[open] h2")?.textContent.startsWith(title), title);
  }

  closed() {
    return this.until(() => !location.hash && !document.querySelector("dialog").firstChild);
  }

  // The visible text of each element that fits the selector.
  texts(selector) {
    return this.page.evaluate((selector) => [...document.querySelectorAll(selector)].map((each) => each.innerText.trim()), selector);
  }

  // Asserts that the visible text of those elements has each of the parts.
  async sees(selector, ...parts) {
    const text = (await this.texts(selector)).join("\n").replace(/\s+/g, " ");
    for (const part of parts) assert.ok(text.includes(part), `no "${part}" in ${selector}: ${text.slice(0, 2000)}`);
    return text;
  }

  boxes(selector) {
    const measure = (selector) => [...document.querySelectorAll(selector)].map((each) => each.getBoundingClientRect().toJSON());
    return this.page.evaluate(measure, selector);
  }

  // The name of what has the focus, and whether all of it is in view.
  focus() {
    return this.page.evaluate(() => {
      const element = document.activeElement;
      const { top, bottom } = element.getBoundingClientRect();
      return { name: element.ariaLabel ?? element.textContent, isInView: top >= 0 && bottom <= innerHeight + 1 };
    });
  }
};
