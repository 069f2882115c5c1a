/* global el */
/* exported explain */

/** @type {Record<string, Outcome>} */
const TONES = { matched: "right", duplicate: "partial", referred: "referred", missed: "wrong", unexpected: "wrong" };

/**
 * @param {Finding} finding
 * @param {number} index
 * @param {FindingGrade | undefined} grade
 * @returns {HTMLElement}
 */
function findingCard(finding, index, grade) {
  const place = finding.file && [finding.file, finding.line].filter(Boolean).join(":");
  const facts = [finding.severity, grade?.about, place, grade && `citation ${grade.citation}`, grade?.flaw];
  const state = grade?.disposition ?? "ungraded";
  return el(
    `div.card.finding.${TONES[state] ?? "unknown"}`,
    el("p", el("b", `finding ${index + 1}: ${state} `), el("span.quiet", facts.filter(Boolean).join(" · "))),
    el("p.said", finding.title),
    el("p.said.quiet", finding.detail),
  );
}

/**
 * Each card that `cards` has for a line of the new file is put under that line, and taken out.
 * @param {string} diff
 * @param {Map<string, HTMLElement[]>} cards By `path:line`.
 * @returns {HTMLElement}
 */
function annotated(diff, cards) {
  const shown = el("div.diff");
  let [path, next, oldLeft, newLeft] = ["", 0, 0, 0];
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) [oldLeft, next, newLeft] = [hunk[1] ?? 1, hunk[2], hunk[3] ?? 1].map(Number);
    if (hunk || oldLeft + newLeft <= 0 || text[0] === "\\") {
      path = /^\+\+\+ "?b\/([^\t"]*)/.exec(text)?.[1] ?? path;
      shown.append(el("div.line.heading", el("span"), el("span", text)));
      continue;
    }
    const [isAdded, isRemoved] = [text[0] === "+", text[0] === "-"];
    const kind = isAdded ? ".added" : isRemoved ? ".removed" : "";
    shown.append(el(`div.line${kind}`, el("span", isRemoved ? "" : String(next)), el("span", text)));
    if (!isAdded) oldLeft -= 1;
    if (isRemoved) continue;
    newLeft -= 1;
    const place = `${path}:${next++}`;
    shown.append(...(cards.get(place) ?? []));
    cards.delete(place);
  }
  return shown;
}

/**
 * All that there is to say of one attempt.
 * @param {Data} data
 * @param {Attempt} attempt
 * @returns {HTMLElement}
 */
function explain(data, attempt) {
  const sheet = Object.hasOwn(data.sheets, attempt.case) ? data.sheets[attempt.case] : null;
  const answer = attempt.answer ? data.answers[attempt.answer] : null;
  const verdicts = attempt.verdict && `verdict: ${attempt.verdict}; expected: ${attempt.expected}`.replaceAll("_", " ");
  const causes = (sheet?.root_causes ?? []).map((cause, index) => {
    const grade = answer?.grades.root_causes[index];
    const by = grade && grade.grade !== "missed" && grade.finding !== null && `finding ${grade.finding + 1}`;
    const facts = [cause.optional && "optional", cause.surface, by, grade && `score ${grade.score.toFixed(2)}`];
    return el(
      `div.card.cause.${TONES[grade?.grade ?? ""] ?? "unknown"}`,
      el("p", el("b", `${cause.id}: ${grade?.grade ?? "not graded"} `), el("span.quiet", facts.filter(Boolean).join(" · "))),
      el("p.said", cause.formulations[0]),
      el("p.said.quiet", grade?.reason),
    );
  });
  /** @type {Map<string, HTMLElement[]>} */
  const cards = new Map();
  answer?.findings.forEach((finding, index) => {
    const place = `${finding.file?.replace(/^(\.\/|\/.*?\/tree\/|tree\/)/, "")}:${finding.line}`;
    cards.set(place, [...(cards.get(place) ?? []), findingCard(finding, index, answer.grades.findings[index])]);
  });
  const change = answer?.diff || sheet?.diff;
  const diff = change && annotated(change, cards);
  const solution = answer?.grades.solution;
  const flags = (solution?.flags ?? []).map((flag) =>
    el("div.card.referred", el("p", el("b", `${flag.code} `), el("span.quiet", `${flag.file}:${flag.line}`)), el("p.said", flag.message)),
  );
  const leftOut = Object.entries(answer?.work?.left_out ?? {}).map(([path, why]) => el("p", path, el("span.quiet", ` ${why}`)));
  const isProviders = attempt.kind && attempt.kind !== "budget";
  const ending = isProviders ? `provider failure (${attempt.kind})` : (attempt.status ?? "not run");
  const turns = (answer?.work?.transcript ?? []).map((turn) => el("div.card.unknown", el("b", turn.kind), el("p.said", turn.text)));
  const unplaced = [...cards.values()].flat();
  /** @type {(title: string, parts: HTMLElement[]) => HTMLElement[]} */
  const section = (title, parts) => (parts.length ? [el("h3", title), ...parts] : []);
  return el(
    "div",
    el("p.said", sheet?.goal),
    el("p.quiet", verdicts ?? ending),
    attempt.trouble && el("p.card.failed.said", attempt.trouble),
    solution && el(`p.card.said.${solution.solved ? "right" : "wrong"}`, solution.reason),
    section("Flagged as likely forgery", flags),
    section("Changes left out", leftOut),
    section("Conversation", turns),
    section("Root causes", causes),
    section("Findings at no line of the diff", unplaced),
    section("The change", diff ? [diff] : []),
  );
}
