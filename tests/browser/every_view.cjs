// What must hold of every view of every page.

const assert = require("node:assert/strict");

const PAGES = ["reviews", "tasks", "judged", "old", "pair", "ranking", "task-pair", "hostile-pair", "hostile-ranking"];
// At least this many places of the page show the hostile text.
const HOSTILE_PLACES = { tasks: 6, judged: 20, "task-pair": 6, "hostile-pair": 20, "hostile-ranking": 20 };

// Runs in the page. It opens the overview and each case with all their folded parts, and lists what is wrong.
async function inspect() {
  const problems = new Set();
  let hostilePlaces = 0;
  const event = (target, name) => new Promise((done) => target.addEventListener(name, done, { once: true }));
  // Not every browser lets its driver choose the colour scheme, so the page's own rule is switched.
  const darkRule = [...document.styleSheets[0].cssRules].find((rule) => rule.conditionText?.includes("dark"));
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
  };

  async function look(root, scroller) {
    const note = (problem) => problems.add(`${location.hash}: ${problem}`);
    for (let folded; (folded = root.querySelector("details:not([open])")); ) {
      folded.open = true;
      await event(folded, "toggle");
    }
    const text = root.textContent;
    hostilePlaces += text.split("<img src=x").length - 1;
    if (document.querySelector("img") || document.scripts.length !== 2 || window.hit) note("text became markup");
    if (["\u001b", "\u202e"].some((mark) => text.includes(mark))) note("a control character is not spelt out");
    if (/undefined|NaN|\[object/.test(text)) note("a value is missing");
    if (scroller.scrollWidth > scroller.clientWidth) note("it is too wide");
    for (const target of root.querySelectorAll("button, input, select, summary, .cell")) {
      const { width, height } = target.getBoundingClientRect();
      if (width > 0 && Math.min(width, height) < 43.5) note(`${target.outerHTML.slice(0, 80)} is too small for a finger`);
    }
    const written = [...root.querySelectorAll(":not(option)")].filter((element) => element.firstChild?.nodeType === Node.TEXT_NODE);
    const grounds = ["not all", "all"].map((media) => {
      darkRule.media.mediaText = media;
      for (const element of written) {
        const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
        if (Math.max(ratio, 1 / ratio) < 4.5) note(`${element.outerHTML.slice(0, 80)} has too little contrast (${media})`);
      }
      return behind(document.body);
    });
    if (grounds[0] === grounds[1]) note("there is no dark scheme");
  }

  const dialog = document.querySelector("dialog");
  await look(document.querySelector("main"), document.documentElement);
  const links = [...document.querySelectorAll(".cases th a")];
  for (const link of links) {
    location.hash = link.getAttribute("href");
    await event(window, "hashchange");
    if (!dialog.open) problems.add(`${link.textContent} does not open`);
    await look(dialog, dialog);
  }
  return { problems: [...problems], hostilePlaces, views: links.length };
}

for (const name of PAGES) {
  exports[`every view of "${name}" keeps text as text, and can be read and pressed at 390 px`] = async (reader) => {
    await reader.visit(name, "", 390);
    const { problems, hostilePlaces, views } = await reader.page.evaluate(inspect);
    assert.deepEqual(problems, []);
    assert.ok(views > 0);
    assert.ok(hostilePlaces >= (HOSTILE_PLACES[name] ?? 0), `only ${hostilePlaces} places have hostile text`);
  };
}
