// The page that compares runs, with their answers to a case side by side.

/* global CaseTable, addressOf, badge, blocks, caseSections, changeSection, describeOutcome, disclosure, el, embeddedData,
   explainAttempt, goal, groupByCase, limitationList, parseDiff, plot, startViewer, summaryCard, terms */

/** @typedef {{run: Run, attempts: Map<string, Attempt[]>}} ComparedRun */
/** @typedef {{run: number, repeat: number}} Pane Both are indices. */

/** With more runs than this, the reader chooses which to see. */
const MAX_PANES = 3;

/**
 * @param {string} label
 * @param {string[]} options
 * @param {number} chosen
 * @param {(index: number) => void} onchange
 * @returns {HTMLElement}
 */
function chooser(label, options, chosen, onchange) {
  const select = document.createElement("select");
  select.append(...options.map((option) => el("option", option)));
  select.selectedIndex = chosen;
  select.ariaLabel = label;
  select.onchange = () => onchange(select.selectedIndex);
  return select;
}

/**
 * The attempt that was asked for, beside attempts that went otherwise if there are any.
 * @param {Attempt[][]} attempts At one case, by run.
 * @param {Pane} asked
 * @returns {Pane[]}
 */
function choosePanes(attempts, asked) {
  const outcome = describeOutcome(attempts[asked.run][asked.repeat]);
  const others = attempts.map((own, run) => ({ run, repeat: own.findIndex((each) => describeOutcome(each) !== outcome) }));
  const unlikeFirst = others.filter(({ run }) => run !== asked.run).sort((a, b) => Number(a.repeat < 0) - Number(b.repeat < 0));
  const chosen = unlikeFirst.slice(0, MAX_PANES - 1).map(({ run, repeat }) => ({ run, repeat: Math.max(repeat, 0) }));
  return [asked, ...chosen].sort((a, b) => a.run - b.run);
}

/**
 * Each run's answer, over the change with all their findings.
 * @param {ComparedRun[]} runs
 * @param {Case} theCase
 * @param {Pane} asked
 * @returns {HTMLElement}
 */
function sideBySide(runs, theCase, asked) {
  const attempts = runs.map((each) => each.attempts.get(theCase.id) ?? []);
  const panes = choosePanes(attempts, asked);
  const diff = parseDiff(theCase);
  const element = el("div");
  /** @param {Pane} pane */
  const heading = (pane) => {
    const names = runs.map(({ run }) => run.name);
    const repeats = attempts[pane.run].map((each) => `repeat ${each.repeat}: ${describeOutcome(each).split(";")[0]}`);
    return el(
      "div.heading",
      runs.length > MAX_PANES ? chooser("Run", names, pane.run, (run) => change(pane, { run, repeat: 0 })) : el("h3", names[pane.run]),
      badge(attempts[pane.run][pane.repeat].outcome),
      repeats.length > 1 && chooser("Repeat", repeats, pane.repeat, (repeat) => change(pane, { ...pane, repeat })),
    );
  };
  /** @type {(pane: Pane, now: Pane) => void} */
  const change = (pane, now) => {
    const label = document.activeElement?.ariaLabel;
    Object.assign(pane, now);
    draw();
    const choosers = element.querySelectorAll(".pane")[panes.indexOf(pane)].querySelectorAll("select");
    [...choosers].find((each) => each.ariaLabel === label)?.focus();
  };
  const draw = () => {
    const explained = panes.map((pane) => {
      const { run } = runs[pane.run];
      return explainAttempt(run, theCase, diff, attempts[pane.run][pane.repeat], run.name);
    });
    const columns = explained.map(({ sections }, index) => el("div.pane", heading(panes[index]), sections));
    const notes = explained.flatMap((each) => each.notes);
    element.replaceChildren(el("div", goal(theCase), el("div.panes", columns), changeSection(theCase, diff, notes), caseSections(theCase)));
  };
  draw();
  return element;
}

/**
 * @param {ComparedStratum} stratum
 * @param {ComparedRun[]} runs
 * @param {Case[]} cases Those of the stratum on which the runs differ.
 * @returns {{element: HTMLElement, table?: CaseTable}}
 */
function comparisonSection(stratum, runs, cases) {
  const rows = cases.map(({ id }) => ({
    name: id,
    groups: runs.map(({ attempts }, index) =>
      (attempts.get(id) ?? []).map((attempt) => ({ attempt, address: addressOf(id, attempt.repeat, index + 1) })),
    ),
  }));
  const table = rows.length ? new CaseTable(["case", ...runs.map(({ run }) => run.name)], rows) : undefined;
  const element = el(
    "section.stratum",
    el("h2", stratum.title),
    el("p.quiet", stratum.metric),
    plot(stratum.places),
    stratum.differences.length > 0 && [
      el("h3", "Differences"),
      el("p.quiet", "These compare the runs case by case, so they can tell two runs apart whose own intervals overlap."),
      el("div.differences", plot(stratum.differences, ["−100", "no difference", "+100"])),
    ],
    disclosure("More figures", () => blocks(stratum.tables)),
    el("h3", "Cases on which the runs differ"),
    table?.element ?? el("p.quiet", "There are none."),
  );
  return { element, table };
}

/** @param {ComparisonData} data */
function showComparison(data) {
  const cases = new Map(data.cases.map((each) => [each.id, each]));
  const runs = data.runs.map((run) => ({ run, attempts: groupByCase(run) }));
  const strata = data.strata.map((stratum) => ({
    stratum,
    ...comparisonSection(stratum, runs, data.cases.filter((each) => each.stratum === stratum.id)),
  }));
  const page = el(
    "div",
    el("header", blocks(data.opening)),
    el("div.summaries", strata.map(({ stratum, element }) => summaryCard(element, stratum.id, el("b", stratum.result), [stratum.reason]))),
    limitationList("What this comparison cannot show", data.limitations, () => undefined),
    terms(),
    strata.map(({ element }) => element),
  );
  document.querySelector("main")?.replaceChildren(page);
  document.body.classList.add("comparison");
  document.title = `${data.opening[0].title}: evalbox`;
  startViewer(([id, repeat = "1", run = "1"]) => {
    const theCase = cases.get(id);
    const asked = { run: Number(run) - 1, repeat: Number(repeat) - 1 };
    const table = strata.find(({ stratum }) => stratum.id === theCase?.stratum)?.table;
    if (!theCase || !table || !runs[asked.run]?.attempts.get(id)?.[asked.repeat]) return undefined;
    const rows = table.chosen.some((row) => row.name === id) ? table.chosen : table.rows;
    return {
      title: id,
      body: sideBySide(runs, theCase, asked),
      siblings: rows.map((row) => addressOf(row.name, 1, 1)),
      position: rows.findIndex((row) => row.name === id),
      reveal: () => table.reveal(id, addressOf(id, repeat, run)),
    };
  });
}

showComparison(embeddedData());
