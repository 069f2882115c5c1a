// Makes elements. All text reaches the page through `el`.

/* exported blocks, button, card, disclosure, embeddedData, facts, link, plural, section, words */

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Child | Child[]} Children */

/**
 * Strings become text nodes, with control characters and marks that reorder text spelt out.
 * @param {string} name A tag, and then its classes, each after a dot.
 * @param {...Children} children
 * @returns {HTMLElement}
 */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  /** @param {string} mark */
  const spelt = (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`;
  for (const child of children.flat()) {
    if (typeof child === "string") {
      element.append(child.replace(/[^\P{Cc}\n\t\r]|[\u202a-\u202e\u2066-\u2069]/gu, spelt));
    } else if (child) element.append(child);
  }
  return element;
}

/** @returns {any} The JSON that the page holds. */
function embeddedData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}

/**
 * @param {Children} label
 * @param {() => void} onclick
 * @param {string} [name] As for `el`.
 * @returns {HTMLElement}
 */
function button(label, onclick, name = "button") {
  return Object.assign(el(name, label), { onclick });
}

/**
 * @param {string} address It starts with `#`.
 * @param {string} label
 * @param {string} [name] As for `el`.
 * @returns {HTMLElement}
 */
function link(address, label, name = "a") {
  const element = el(name, label);
  element.setAttribute("href", address);
  return element;
}

/**
 * A part that opens when asked. Its content is made only then.
 * @param {Children} label
 * @param {() => Children} content
 * @param {boolean} [isOpen]
 * @returns {HTMLElement}
 */
function disclosure(label, content, isOpen = false) {
  const element = el("details", el("summary", label));
  const fill = () => element.append(el("div", content()));
  if (isOpen) fill();
  else element.addEventListener("toggle", fill, { once: true });
  return Object.assign(element, { open: isOpen });
}

/**
 * @param {string} title
 * @param {...Children} children
 * @returns {HTMLElement | undefined} Nothing if there are no children.
 */
function section(title, ...children) {
  const present = children.flat().filter(Boolean);
  return present.length ? el("section", el("h3", title), present) : undefined;
}

/**
 * A box with a coloured title.
 * @param {string} classes The last is its colour, which is named after an outcome.
 * @param {string} title
 * @param {Child[]} notes Short facts that follow the title.
 * @param {...Children} children
 * @returns {HTMLElement}
 */
function card(classes, title, notes, ...children) {
  const heading = el("p", el("b", title), " ", el("span.quiet", notes.filter(Boolean).join(" · ")));
  return el(`div.card.${classes}`, heading, ...children);
}

/**
 * Names with their values. A name with no value is left out.
 * @param {[string, Child][]} pairs
 * @returns {HTMLElement | undefined}
 */
function facts(pairs) {
  const rows = pairs.filter(([, value]) => value).map(([name, value]) => el("div", el("dt", name), el("dd", value)));
  return rows.length ? el("dl.facts", rows) : undefined;
}

/**
 * Lays out what the terminal prints too.
 * @param {Block[]} list
 * @returns {HTMLElement[]}
 */
function blocks(list) {
  return list.map((block) => {
    if (block.title) return el("h1", block.title);
    if (block.heading) return el("h2", block.heading);
    if (block.list) return el("ul", block.list.map((item) => el("li", item)));
    if (!block.table) return el("p.said", block.line ?? block.quoted);
    const rows = block.table.map((row, index) => el("tr", row.map((cell) => el(index ? "td" : "th", cell))));
    return el("div.scroll", el("table", rows));
  });
}

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
function plural(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {string} name A value of the JSON, such as `changes_required`.
 * @returns {string}
 */
function words(name) {
  return name.replaceAll(/[_-]/g, " ");
}
