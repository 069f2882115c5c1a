/* exported blocks, plot */

/**
 * Strings become text nodes, with control characters and marks that reorder text spelt out.
 * @param {string} name A tag, and then its classes, each after a dot.
 * @param {...(Node | string | null | undefined | (Node | string)[])} children
 * @returns {HTMLElement}
 */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  /** @param {string} mark */
  const spelt = (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`;
  for (const child of children.flat()) {
    if (typeof child === "string") {
      element.append(child.replace(/[^\P{Cc}\n\t\r]|[\u202a-\u202e\u2066-\u2069]/gu, spelt));
    } else if (child) element.append(child);
  }
  return element;
}

/**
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
 * Each rate as a line, with its value or range as a dot or a bar on it.
 * @param {RateRow[]} rows
 * @returns {HTMLElement}
 */
function plot(rows) {
  /** @param {number | null} share */
  const percent = (share) => (share === null ? "-" : `${Math.round(share * 100)}%`);
  /** @type {(name: string, from: number | null, to: number | null, text?: string) => HTMLElement | null} */
  const mark = (name, from, to, text) => {
    if (from === null) return null;
    const element = el(`span.${name}`, text);
    element.style.left = `${from * 100}%`;
    if (to !== null) element.style.width = `calc(${(to - from) * 100}% + ${name === "value" ? 10 : 0}px)`;
    return element;
  };
  const lines = rows.map(({ name, rate, upper, worst, floor }) => {
    const top = upper ?? rate;
    const worse = worst === rate.value ? null : worst;
    const marks = [mark("floor", floor, null, "◇"), mark("interval", rate.low, top.high), mark("value", rate.value, top.value), mark("worst", worse, null, "×")];
    const picture = el("div.plot", ...marks);
    picture.role = "img";
    picture.title = picture.ariaLabel = `worst case ${percent(worst)}, best control ${percent(floor)}`;
    const value = percent(rate.value) + (upper ? ` to ${percent(upper.value)}` : "");
    const more = ` ${rate.numerator} of ${rate.denominator}; ${percent(rate.low)} to ${percent(top.high)}`;
    return el("div.rate", el("span", name), picture, el("span", el("b", value), el("span.quiet", more)));
  });
  const axis = el("div.axis", ["0%", "50%", "100%"].map((label) => el("span", label)));
  return el("div", lines, el("div.rate.quiet", el("span"), axis, el("span", "95% intervals; × worst; ◇ best control")));
}
