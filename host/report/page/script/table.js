// A table with a row for each case and a cell for each attempt. It is drawn a page at a time.

/* global OUTCOMES, button, describeOutcome, el, legend, link, plural */
/* exported CaseTable, groupByCase */

/** @typedef {{attempt: Attempt, address: string}} Cell */
/**
 * `groups` has the cells of each run, and `about` makes the columns between the name and those.
 * @typedef {{name: string, groups: Cell[][], about?: () => HTMLElement[]}} TableRow
 */

const MAX_PAGE_ROWS = 50;
const MAX_PAGE_CELLS = 1000;
/** Further repeats of a case are reached with Next, or with a filter. */
const MAX_GROUP_CELLS = 200;

class CaseTable {
  /**
   * @param {string[]} headings
   * @param {TableRow[]} rows
   * @param {HTMLElement} [filters] Controls that call `filter`.
   */
  constructor(headings, rows, filters) {
    this.headings = headings;
    this.rows = rows;
    /** The rows and cells that the filter and the search let through. */
    this.chosen = rows;
    /** @type {(attempt: Attempt) => boolean} */
    this.isWanted = () => true;
    this.page = 0;
    const width = rows[0].groups.reduce((sum, group) => sum + Math.min(group.length, MAX_GROUP_CELLS), 0);
    this.pageRows = Math.max(1, Math.min(MAX_PAGE_ROWS, Math.floor(MAX_PAGE_CELLS / width)));
    /** @type {HTMLElement[][]} The drawn cells, by row. */
    this.drawn = [];

    this.search = document.createElement("input");
    Object.assign(this.search, { type: "search", placeholder: "Find a case", ariaLabel: "Find a case" });
    this.search.oninput = () => this.filter(this.isWanted);
    this.body = el("tbody");
    this.body.addEventListener("keydown", (event) => this.move(event));
    this.body.addEventListener("focusin", ({ target }) => this.setTabStop(target));
    this.status = Object.assign(el("span.quiet"), { role: "status" });
    this.turners = [-1, 1].map((step) => button(step < 0 ? "Previous page" : "Next page", () => this.turnTo(this.page + step)));
    const table = el("table.cases", el("thead", el("tr", headings.map((heading) => el("th", heading)))), this.body);
    const controls = el("div.controls", filters, this.search);
    this.element = el("div", controls, el("div.scroll", table), el("div.pager", this.status, this.turners), legend());
    this.turnTo(0);
  }

  /** @param {(attempt: Attempt) => boolean} isWanted */
  filter(isWanted) {
    this.isWanted = isWanted;
    const text = this.search.value.trim().toLowerCase();
    this.chosen = this.rows
      .filter((row) => row.name.toLowerCase().includes(text))
      .map((row) => ({ ...row, groups: row.groups.map((group) => group.filter((cell) => isWanted(cell.attempt))) }))
      .filter((row) => row.groups.some((group) => group.length));
    this.turnTo(0);
  }

  /** @param {number} page */
  turnTo(page) {
    const total = this.chosen.length;
    const last = Math.max(0, Math.ceil(total / this.pageRows) - 1);
    if (page < 0 || page > last) return;
    this.page = page;
    const first = page * this.pageRows;
    const rows = this.chosen.slice(first, first + this.pageRows);
    this.drawn = [];
    this.body.replaceChildren(...rows.map((row) => this.drawRow(row)));
    this.setTabStop(this.drawn[0]?.[0]);
    const part = last ? `${first + 1} to ${first + rows.length} of ` : "";
    this.status.textContent = total ? part + plural(total, "case") : "No case fits.";
    this.turners.forEach((turner, isNext) => {
      turner.hidden = !last;
      turner.ariaDisabled = String(page === (isNext ? last : 0));
    });
  }

  /**
   * @param {TableRow} row
   * @returns {HTMLElement}
   */
  drawRow(row) {
    /** @param {Cell} cell */
    const draw = ({ attempt, address }) => {
      const label = `${attempt.case}, repeat ${attempt.repeat}: ${describeOutcome(attempt)}`;
      const cell = link(address, OUTCOMES[attempt.outcome].sign, `a.cell.${attempt.outcome}`);
      return Object.assign(cell, { tabIndex: -1, ariaLabel: label, title: label });
    };
    const groups = row.groups.map((group) => group.slice(0, MAX_GROUP_CELLS).map(draw));
    this.drawn.push(groups.flat());
    const columns = groups.map((cells, index) => {
      const more = row.groups[index].length - cells.length;
      // A narrow screen has no row of headings.
      const run = groups.length > 1 && el("span.run.quiet", this.headings.at(index - groups.length));
      return el("td.attempts", run, el("div.cells", cells, more > 0 && el("span.quiet", `and ${more} more`)));
    });
    const name = Object.assign(link(row.groups.flat()[0].address, row.name), { tabIndex: -1 });
    const element = el("tr", Object.assign(el("th", name), { scope: "row" }), row.about?.(), columns);
    element.onclick = ({ target }) => {
      const isPlainClick = !(target instanceof HTMLAnchorElement) && getSelection()?.isCollapsed !== false;
      if (isPlainClick) name.click();
    };
    return element;
  }

  /**
   * Makes one cell the table's only stop for the Tab key.
   * @param {EventTarget | null | undefined} cell
   */
  setTabStop(cell) {
    if (!(cell instanceof HTMLElement && cell.matches(".cell"))) return;
    this.body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    cell.tabIndex = 0;
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const current = /** @type {HTMLElement} */ (event.target);
    const y = [...this.body.children].findIndex((row) => row.contains(current));
    const x = this.drawn[y].indexOf(current);
    /** @param {HTMLElement[] | undefined} row */
    const nearest = (row) => row?.[Math.min(Math.max(x, 0), row.length - 1)];
    const moves = new Map([
      ["ArrowLeft", this.drawn[y][x - 1]],
      ["ArrowRight", this.drawn[y][x + 1]],
      ["ArrowUp", nearest(this.drawn[y - 1])],
      ["ArrowDown", nearest(this.drawn[y + 1])],
      ["Home", this.drawn[0][0]],
      ["End", this.drawn.at(-1)?.at(-1)],
    ]);
    if (moves.has(event.key)) event.preventDefault();
    moves.get(event.key)?.focus();
  }

  /**
   * Turns to a case's page, and gives the cell that has this address, or else the nearest.
   * @param {string} name
   * @param {string} address
   * @returns {HTMLElement | undefined}
   */
  reveal(name, address) {
    const index = this.chosen.findIndex((row) => row.name === name);
    if (index < 0) return this.drawn[0]?.[0] ?? this.search;
    const page = Math.floor(index / this.pageRows);
    if (page !== this.page) this.turnTo(page);
    const cells = this.drawn[index % this.pageRows];
    return cells.find((cell) => cell.getAttribute("href") === address) ?? cells.at(-1);
  }
}

/**
 * @param {Run} run
 * @returns {Map<string, Attempt[]>} The attempts at each case, in order.
 */
function groupByCase(run) {
  const groups = new Map();
  for (const attempt of run.attempts) {
    if (attempt.repeat === 1) groups.set(attempt.case, []);
    groups.get(attempt.case).push(attempt);
  }
  return groups;
}
