/* global el */
/* exported grid, legend */

/**
 * Each outcome has a sign too, so that nothing rests on colour.
 * @type {Record<Outcome, [string, string]>}
 */
const OUTCOMES = {
  right: ["✓", "right"],
  partial: ["½", "partly right"],
  referred: ["?", "referred"],
  wrong: ["×", "wrong"],
  failed: ["!", "failed"],
  unknown: ["·", "no result"],
};

/** @returns {HTMLElement} */
function legend() {
  const keys = Object.entries(OUTCOMES).map(([outcome, [sign, name]]) => el("span", el(`span.cell.${outcome}`, sign), ` ${name}`));
  return el("div.legend.quiet", keys, el("span", "Arrow keys move, and Enter opens."));
}

/**
 * A row for each case, and a cell for each repeat. It is one stop for the Tab key.
 * @param {Attempt[]} all Of the run, by case and then by repeat.
 * @param {string} stratum
 * @returns {HTMLElement} Each cell's `value` is its index in `all`.
 */
function grid(all, stratum) {
  /** @type {HTMLElement[][]} */
  const rows = [];
  const element = el("div.grid");
  element.role = "grid";
  element.ariaLabel = `attempts in ${stratum}`;
  let holder = element;
  all.forEach((attempt, index) => {
    if (attempt.stratum !== stratum) return;
    if (attempt.repeat === 1) {
      holder = el("div.cells");
      const row = el("div.row", Object.assign(el("span", attempt.case), { role: "rowheader" }), holder);
      element.append(Object.assign(row, { role: "row" }));
      rows.push([]);
    }
    const [sign, name] = OUTCOMES[attempt.outcome];
    const label = `${attempt.case}, repeat ${attempt.repeat}: ${name}`;
    const cell = Object.assign(el(`button.cell.${attempt.outcome}`, sign), { value: index, tabIndex: -1, role: "gridcell", ariaLabel: label });
    holder.append(cell);
    rows[rows.length - 1].push(cell);
  });
  let current = rows[0]?.[0];
  if (!current) return element;
  current.tabIndex = 0;
  element.classList.toggle("long", rows[0].length > 5 || rows.length > 200);
  element.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    current.tabIndex = -1;
    (current = target).tabIndex = 0;
  });
  element.addEventListener("keydown", (event) => {
    const y = rows.findIndex((row) => row.includes(current));
    const x = rows[y].indexOf(current);
    /** @type {Record<string, HTMLElement | undefined>} */
    const moves = {
      ArrowLeft: rows[y][x - 1],
      ArrowRight: rows[y][x + 1],
      ArrowUp: rows[y - 1]?.[x],
      ArrowDown: rows[y + 1]?.[x],
      Home: rows[0][0],
      End: rows.at(-1)?.at(-1),
    };
    if (event.key in moves) event.preventDefault();
    moves[event.key]?.focus();
  });
  return element;
}
