// The page of one run.

/* global CaseTable, addressOf, badge, blocks, button, caseSections, changeSection, disclosure, el, embeddedData,
   explainAttempt, facts, goal, groupByCase, limitationList, parseDiff, plot, startViewer, summaryCard, terms, words */

/** The filters of a stratum's attempts, by the tag that each looks for. */
const FILTERS = {
  missed: "Missed a root cause",
  "false-positive": "False positive",
  "wrong-verdict": "Wrong verdict",
  referred: "Referred",
  fabricated: "Fabricated citation",
  unsolved: "Not solved",
  flagged: "Flagged",
  "verdicts-differ": "Verdicts differ",
  failed: "Failed",
  "no-result": "No result",
  ruled: "Has a ruling",
};
/** A row names at most this many of the things that went wrong. */
const MAX_ROW_REMARKS = 4;

/**
 * A button for each filter that some attempt fits.
 * @param {Attempt[]} attempts
 * @param {(isWanted: (attempt: Attempt) => boolean) => void} apply
 * @returns {HTMLElement}
 */
function filterButtons(attempts, apply) {
  /** @type {[string, (attempt: Attempt) => boolean][]} */
  const filters = [["All", () => true]];
  for (const [tag, label] of Object.entries(FILTERS)) {
    filters.push([label, (attempt) => attempt.remarks.some((remark) => remark.tag === tag)]);
  }
  const group = Object.assign(el("div.filters"), { role: "group", ariaLabel: "Show only these attempts" });
  for (const [label, isWanted] of filters) {
    const total = attempts.filter(isWanted).length;
    const chip = button([`${label} `, el("b", total.toLocaleString("en"))], () => {
      for (const other of group.children) other.ariaPressed = String(other === chip);
      apply(isWanted);
    });
    chip.ariaPressed = String(label === "All");
    if (total) group.append(chip);
  }
  return group;
}

/**
 * @param {Case} theCase
 * @param {Attempt[]} attempts
 * @returns {TableRow}
 */
function caseRow(theCase, attempts) {
  const about = () => {
    const completed = attempts.filter((attempt) => attempt.answer);
    const right = attempts.filter((attempt) => attempt.outcome === "right");
    const remarks = [...new Set(attempts.flatMap((attempt) => attempt.remarks.map((remark) => remark.text)))];
    const more = remarks.length > MAX_ROW_REMARKS ? "; …" : "";
    return [
      el("td.expected", words(theCase.expected ?? "solved")),
      el("td.tally", completed.length ? `${right.length} of ${completed.length}` : "no answer"),
      el("td.remarks", remarks.slice(0, MAX_ROW_REMARKS).join("; ") + more),
    ];
  };
  const cells = attempts.map((attempt) => ({ attempt, address: addressOf(attempt.case, attempt.repeat) }));
  return { name: theCase.id, groups: [cells], about };
}

/**
 * @param {ReportStratum} stratum
 * @param {TableRow[]} rows
 * @returns {{element: HTMLElement, table?: CaseTable}}
 */
function reportSection(stratum, rows) {
  const element = el("section.stratum", el("h2", stratum.title), plot(stratum.rates));
  // A shard may have no case of a stratum.
  if (!rows.length) return { element };
  const attempts = rows.flatMap((row) => row.groups[0].map((cell) => cell.attempt));
  const filters = filterButtons(attempts, (isWanted) => table.filter(isWanted));
  const table = new CaseTable(["case", "expected", "right", "what happened", "attempts"], rows, filters);
  element.append(el("h3", "Attempts"), table.element, disclosure("More figures", () => blocks(stratum.counts), true));
  return { element, table };
}

/**
 * @param {ReportStratum} stratum
 * @param {HTMLElement} target
 * @returns {HTMLElement}
 */
function reportSummary(stratum, target) {
  const [rate, ...others] = stratum.rates;
  if (!rate?.text) return summaryCard(target, stratum.id, el("b", "no result"), []);
  const essential = others.filter((other) => other.is_essential && other.text).map((other) => `${other.name}: ${other.text}`);
  const notes = [...rate.notes, ...(rate.floor ? [rate.floor.text] : []), ...essential];
  return summaryCard(target, stratum.id, [el("b", rate.text), ` ${rate.name}`], notes);
}

/**
 * @param {Run} run
 * @param {Case} theCase
 * @param {Attempt} attempt
 * @param {CaseTable} table
 * @returns {View}
 */
function attemptView(run, theCase, attempt, table) {
  const address = addressOf(attempt.case, attempt.repeat);
  /** @param {TableRow[]} rows */
  const addresses = (rows) => rows.flatMap((row) => row.groups[0].map((cell) => cell.address));
  const chosen = addresses(table.chosen);
  const siblings = chosen.includes(address) ? chosen : addresses(table.rows);
  const diff = parseDiff(theCase);
  const { sections, notes } = explainAttempt(run, theCase, diff, attempt);
  return {
    title: [`${attempt.case}, repeat ${attempt.repeat} `, badge(attempt.outcome)],
    body: el("div", goal(theCase), sections, changeSection(theCase, diff, notes), caseSections(theCase)),
    siblings,
    position: siblings.indexOf(address),
    reveal: () => table.reveal(attempt.case, address),
  };
}

/** @param {ReportData} data */
function showReport(data) {
  const cases = new Map(data.cases.map((each) => [each.id, each]));
  const attempts = groupByCase(data.run);
  const strata = data.strata.map((stratum) => {
    const own = data.cases.filter((each) => each.stratum === stratum.id);
    return { stratum, ...reportSection(stratum, own.map((each) => caseRow(each, attempts.get(each.id) ?? []))) };
  });
  const [title, ...lines] = blocks(data.opening);
  const page = el(
    "div",
    el("header", title, facts(data.facts), lines),
    el("div.summaries", strata.map(({ stratum, element }) => reportSummary(stratum, element))),
    limitationList("What this run cannot show", data.limitations, (name) => (cases.has(name) ? addressOf(name, 1) : undefined)),
    terms(),
    strata.map(({ element }) => element),
  );
  document.querySelector("main")?.replaceChildren(page);
  document.title = `${data.run.name}: evalbox report`;
  startViewer(([id, repeat = "1"]) => {
    const theCase = cases.get(id);
    const attempt = attempts.get(id)?.[Number(repeat) - 1];
    const table = strata.find(({ stratum }) => stratum.id === theCase?.stratum)?.table;
    return theCase && attempt && table && attemptView(data.run, theCase, attempt, table);
  });
}

showReport(embeddedData());
