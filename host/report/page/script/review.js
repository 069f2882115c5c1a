// Why a review got its grade: each root cause, each finding, and the rulings on them.

/* global button, card, diffView, disclosure, el, hasLine, section, words */
/* exported changeSection, reviewSections */

/** @type {Record<string, Outcome>} */
const GRADE_COLOURS = { matched: "right", referred: "referred", missed: "wrong" };

/**
 * @param {{surface?: string, lines?: [number, number]}} place
 * @returns {string}
 */
function describePlace({ surface, lines }) {
  const span = lines && (lines[0] === lines[1] ? `line ${lines[0]}` : `lines ${lines[0]} to ${lines[1]}`);
  return [surface, span].filter(Boolean).join(", ");
}

/**
 * @param {Ruling} ruling
 * @returns {HTMLElement}
 */
function rulingNote(ruling) {
  const who = ruling.kind === "person" ? ruling.by : `The judge ${ruling.by}`;
  const isMatch = ruling.ruling === "match";
  const subject = ruling.finding === undefined ? "the review" : `finding ${ruling.finding + 1}`;
  return el(
    "div.ruling",
    el("p", el("b", who), ` ruled on ${ruling.at.slice(0, 10)} that ${subject} ${isMatch ? "states" : "does not state"} it.`),
    ruling.reason && el("p.said", ruling.reason),
    !ruling.counts && el("p.quiet", "This counts only in the model-labelled figures."),
  );
}

/**
 * @param {Case} theCase
 * @param {Answer | undefined} answer
 * @param {number} index
 * @returns {HTMLElement}
 */
function rootCauseCard(theCase, answer, index) {
  const cause = theCase.root_causes[index];
  const graded = answer?.grades.root_causes[index];
  const finding = graded?.grade === "missed" ? undefined : graded?.finding;
  const severities = [cause.severity].flat();
  const given = graded?.grade === "matched" && finding !== undefined && answer?.findings[finding]?.severity;
  const group = theCase.root_causes.flatMap((other, at) => (cause.any_of && other.any_of === cause.any_of ? [at] : []));
  const isExcused = cause.optional || group.some((at) => answer?.grades.root_causes[at]?.grade === "matched");
  const colour = graded && (graded.grade === "matched" || !isExcused) ? GRADE_COLOURS[graded.grade] : "unknown";
  const others = [
    ...cause.formulations.slice(1),
    ...cause.alternatives.map((other) => [describePlace(other), other.formulations.join("; ")].filter(Boolean).join(": ")),
  ];
  return card(
    `cause.${colour}`,
    `${cause.id}: ${graded?.grade ?? "not graded"}${finding === undefined ? "" : ` by finding ${finding + 1}`}`,
    [`expected severity ${severities.join(" or ")}`, describePlace(cause), cause.notes?.wording === "draft" && "draft wording"],
    el("p.said", cause.formulations[0]),
    cause.optional && el("p.quiet", "It is optional, so missing it costs nothing."),
    cause.any_of && el("p.quiet", `It is in the group ${cause.any_of}, which counts once: any of ${group.map((at) => theCase.root_causes[at].id).join(", ")} will do.`),
    given && !severities.includes(given) && el("p", `The finding's severity is ${given}, which is not the expected one.`),
    graded && el("p.said.quiet", `The grader: ${answer?.first_pass[index]}, with a score of ${graded.score.toFixed(2)}; ${graded.reason}`),
    answer?.rulings.filter((ruling) => ruling.root_cause === index).map(rulingNote),
    others.length > 0 && disclosure("Other wordings that count", () => el("ul", others.map((text) => el("li", text)))),
  );
}

/**
 * What became of a finding: a short name, a colour, and why.
 * @param {Case} theCase
 * @param {FindingGrade | undefined} grade
 * @param {FindingNote} note
 * @returns {[string, Outcome, string?]}
 */
function fate(theCase, grade, note) {
  if (!grade) return ["not graded", "unknown"];
  if (grade.disposition === "matched") return [`matches ${grade.about}`, "right"];
  if (grade.disposition === "referred") return [`may match ${grade.about}`, "referred", "The grader was unsure. `evalbox adjudicate` settles it."];
  if (grade.disposition === "duplicate") return [`repeats ${grade.about}`, "partial"];
  const listed = theCase.non_findings.find((each) => each.id === grade.about);
  const why = listed ? `The case lists this as no defect: ${listed.description ?? listed.formulations[0]}` : "It states no defect that the case lists.";
  if (note.is_false_positive) return ["false positive", "wrong", why];
  const excuse = theCase.is_open_ended && !listed ? "The case is open-ended" : "It is minor";
  return [words(grade.disposition), "unknown", `${why}\n${excuse}, so it is no false positive.`];
}

/**
 * A finding in full, and the note that stands for it in the diff if it is at a line of that.
 * @param {Case} theCase
 * @param {Diff} diff
 * @param {Answer} answer
 * @param {number} index
 * @param {string} [run] The name of its run, if there are several.
 * @returns {{element: HTMLElement, notes: DiffNote[]}}
 */
function findingCard(theCase, diff, answer, index, run) {
  const finding = answer.findings[index];
  const note = answer.finding_notes[index];
  const grade = answer.grades.findings.at(index);
  const [name, colour, why] = fate(theCase, grade, note);
  const title = `Finding ${index + 1}: ${name}`;
  const inDiff = hasLine(diff, note) && card(`note.${colour}`, title, [run], el("p.said", finding.title));
  const reveal = () => {
    if (!inDiff) return;
    inDiff.closest("details")?.toggleAttribute("open", true);
    inDiff.tabIndex = -1;
    inDiff.focus({ preventScroll: true });
    inDiff.scrollIntoView({ block: "center" });
  };
  const place = finding.file && [finding.file, finding.line].filter(Boolean).join(":");
  const element = card(
    `finding.${colour}`,
    title,
    [finding.severity, place, grade?.citation === "verified" && "citation verified", !inDiff && (place ? "not at a line of the diff" : "no place cited")],
    el("p.said.title", finding.title),
    finding.detail && el("p.said", finding.detail),
    finding.quote && el("pre", finding.quote),
    note.fabrication && el("p.said.fault", `Fabricated citation: ${note.fabrication}.`),
    why && el("p.said.quiet", why),
    inDiff && button("Show in the change", reveal, "button.plain"),
  );
  return { element, notes: inDiff ? [{ ...note, element: inDiff }] : [] };
}

/**
 * @param {Case} theCase
 * @param {Diff} diff
 * @param {Answer | undefined} answer
 * @param {string} [run]
 * @returns {{sections: Child[], notes: DiffNote[]}}
 */
function reviewSections(theCase, diff, answer, run) {
  const findings = answer?.findings.map((_, index) => findingCard(theCase, diff, answer, index, run));
  const sections = [
    section("Root causes", theCase.root_causes.map((_, index) => rootCauseCard(theCase, answer, index))),
    section("Findings", findings?.length === 0 ? el("p.quiet", "The review has no findings.") : findings?.map((each) => each.element)),
  ];
  return { sections, notes: findings?.flatMap((each) => each.notes) ?? [] };
}

/**
 * The change under review, with the lines of its root causes marked.
 * @param {Case} theCase
 * @param {Diff} diff
 * @param {DiffNote[]} notes
 * @returns {Child}
 */
function changeSection(theCase, diff, notes) {
  const spans = theCase.root_causes.flatMap(({ surface, lines }) =>
    surface && lines ? [{ file: surface.split(/[:#]/)[0].trim().replace(/^\.\//, ""), lines }] : [],
  );
  return section(
    "The change",
    spans.length > 0 && el("p.quiet", "A bar marks the lines of a root cause."),
    diffView(diff, notes, spans),
  );
}
