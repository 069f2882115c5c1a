// What a case asks, where it came from, and what proves its answer.

/* global disclosure, el, facts, plural, section, words */
/* exported caseSections, goal */

/** A longer text starts folded. */
const MAX_UNFOLDED_TEXT = 400;

const INTRODUCED = new Map([
  ["regression", "Regression. The defect's tests pass before the change, fail after it, and pass with the fix."],
  ["new-code", "New code. The defect's tests fail after the change and pass with the fix, which corrects code that the change added."],
  ["unmet-goal", "Unmet goal. The case's author says that the change was meant to fix the defect, and it does not."],
  ["no", "Not by this change. The defect is older, so the case is unfair to a reviewer."],
]);

/**
 * @param {string} text
 * @returns {HTMLElement}
 */
function foldedText(text) {
  const whole = () => el("p.said", text);
  if (text.length <= MAX_UNFOLDED_TEXT) return whole();
  return disclosure(`${text.trim().split("\n")[0].slice(0, 120)} …`, whole);
}

/**
 * @param {Case} theCase
 * @returns {HTMLElement | undefined}
 */
function goal(theCase) {
  return theCase.goal ? el("div.goal", el("span.quiet", "Goal"), foldedText(theCase.goal)) : undefined;
}

/**
 * @param {Child[]} items
 * @returns {HTMLElement | undefined}
 */
function bullets(items) {
  return items.length ? el("ul", items.map((item) => el("li", item))) : undefined;
}

/**
 * @param {Description | undefined} description
 * @returns {Child}
 */
function instructions(description) {
  if (!description) return el("p.quiet", "This run did not store the case's criteria, claims or commits. `evalbox regrade` adds them.");
  const claims = description.validation.map(({ name, command, status, result }) =>
    el("span", name && `${name}: `, el("code", command), ` ${status}`, result && ` (${result})`),
  );
  return facts([
    ["Criteria", bullets(description.acceptance_criteria)],
    ["Claims", bullets(claims)],
    ["Context", description.context && foldedText(description.context)],
  ]);
}

/**
 * @param {Case} theCase
 * @returns {Child}
 */
function caseOrigin(theCase) {
  const provenance = theCase.description?.provenance ?? {};
  const isMined = theCase.ground_truth === "repository-history";
  const tests = [...new Set(theCase.fail_to_pass ?? theCase.root_causes.flatMap((cause) => cause.checks))];
  const testList = () => bullets(tests.map((name) => el("code", name)));
  return facts([
    ["Ground truth", words(theCase.ground_truth)],
    ["Clean", isMined && theCase.expected === "clean" && "No defect in this change is known. That does not prove that it has none, so an alarm may be true."],
    ["Introduced", INTRODUCED.get(theCase.introduced ?? "")],
    ["Made from", provenance.source],
    ["Changed on", theCase.dates.change],
    ["Fixed by", provenance.fix],
    ["Fixed on", theCase.dates.fix],
    ["The case's fix", provenance.fix_diff],
    ["Shown by", tests.length > 0 && disclosure(`${plural(tests.length, "test")} that the fix makes pass`, testList, tests.length <= 3)],
    ["Open-ended", theCase.is_open_ended && "The change may have other defects, so an unexpected finding is no false positive."],
  ]);
}

/**
 * @param {Case} theCase
 * @returns {Child[]}
 */
function caseSections(theCase) {
  return [
    section("What else the executor was told", instructions(theCase.description)),
    section("Where the case comes from", caseOrigin(theCase)),
  ];
}
