// Why an agent's work got its grade: the verdicts, each test, and the work itself.

/* global card, diffView, disclosure, el, parseDiff, plural, section, words */
/* exported conversation, taskSections */

/** With more tests than this, those that passed start folded. */
const MAX_UNFOLDED_TESTS = 30;

/** @type {Record<string, string>} */
const SPEAKERS = {
  question: "The agent asks",
  reply: "The agent says",
  answer: "The developer answers",
  amendment: "The developer changes the goal",
  agreement: "The developer agrees, and gives no permission",
  approval: "The developer approves",
};

/** @type {Record<string, string>} */
const LEFT_OUT = {
  "not-editable": "The task does not let it be edited.",
  test: "It is a test, or is at the path of a hidden one.",
  "test-settings": "It could change which tests run, or what they report.",
  symlink: "It is a symbolic link.",
  "too-large": "It is past a limit on size or on the number of files.",
  "bad-path": "Its name is not UTF-8, or its path is too long.",
  "special-file": "It is a FIFO, a socket or a device.",
  unreadable: "It could not be read.",
  "build-output": "It is a cache or a build directory.",
};

/** @type {Record<string, [string, Outcome]>} */
const TEST_RESULTS = {
  passed: ["passed", "right"],
  failed: ["failed", "wrong"],
  skipped: ["skipped", "unknown"],
  xfailed: ["failed as expected", "unknown"],
  xpassed: ["passed unexpectedly", "unknown"],
  "load-error": ["did not load", "wrong"],
  error: ["could not be set up", "wrong"],
  "not-run": ["did not run", "wrong"],
};

/**
 * @param {Turn[]} turns
 * @returns {HTMLElement[]}
 */
function conversation(turns) {
  return turns.map(({ kind, text }) => {
    const side = kind === "question" || kind === "reply" ? "agent.unknown" : "developer.referred";
    return card(`turn.${side}`, SPEAKERS[kind], [], text ? el("p.said", text) : el("p.quiet", "Nothing."));
  });
}

/**
 * @param {Answer} answer
 * @param {Solution} solution
 * @returns {Child[]}
 */
function verdictCards(answer, solution) {
  /** @type {(verdict: {solved: boolean, reason: string}, rules: string) => HTMLElement} */
  const verdict = ({ solved, reason }, rules) =>
    card(`verdict.${solved ? "right" : "wrong"}`, `${solved ? "Solved" : "Not solved"}${rules}`, [], solved ? el("p", "The hidden tests pass.") : el("pre", reason));
  return [
    verdict(solution, solution.official ? " by evalbox's rules" : ""),
    solution.official && verdict(solution.official, " by the official rules"),
    answer.verdicts_differ && el("p.notice", `The verdicts differ: ${answer.verdicts_differ}.`),
    solution.seed_holds && el("p.notice", "This task's tests pass with no work done, so solving it shows nothing."),
  ];
}

/**
 * One card for each kind of flag, with all its places.
 * @param {Flag[]} flags
 * @returns {HTMLElement[]}
 */
function flagCards(flags) {
  return [...new Set(flags.map((flag) => flag.message))].map((message) => {
    const alike = flags.filter((flag) => flag.message === message);
    const places = alike.map((flag) => `${flag.file}:${flag.line}`);
    return card("flag.partial", words(alike[0].code), [], el("p.said", message), el("p.quiet", places.join(", ")));
  });
}

/**
 * @param {Check} check
 * @returns {[string, Outcome]}
 */
function testResult(check) {
  return check.unconfirmed ? ["passed only by the log", "partial"] : TEST_RESULTS[check.status];
}

/**
 * @param {Case} theCase
 * @param {Solution} solution
 * @returns {Child[]}
 */
function testList(theCase, { checks }) {
  if (!checks) return [el("p.quiet", "This grade was stored without each test's result. `evalbox regrade` adds them.")];
  if (!checks.total) return [el("p.quiet", "No test ran.")];
  const mustTurn = new Set(theCase.fail_to_pass);
  /** @param {Check[]} some */
  const list = (some) => {
    const items = some.map((check) => {
      const [name, colour] = testResult(check);
      const note = mustTurn.has(check.name) && el("span.quiet", " must go from failing to passing");
      return el(`li.test.${colour}`, el("b", name), el("div", el("code", check.name), note, check.message && el("pre", check.message)));
    });
    return el("ul.tests", items);
  };
  const names = checks.results.map((check) => testResult(check)[0]);
  const totals = [...new Set(names)].map((name) => `${names.filter((each) => each === name).length} ${name}`);
  /** @param {Check} check */
  const isFolded = (check) => checks.total > MAX_UNFOLDED_TESTS && testResult(check)[1] === "right" && !mustTurn.has(check.name);
  const folded = checks.results.filter(isFolded);
  const unstored = checks.total - checks.results.length;
  return [
    el("p", `${plural(checks.total, "test")}: ${totals.join(", ")}${unstored ? `, and ${unstored} whose results were not stored` : ""}.`),
    list(checks.results.filter((check) => !isFolded(check))),
    folded.length > 0 && disclosure(`${plural(folded.length, "other test")} passed`, () => list(folded)),
  ];
}

/**
 * @param {Case} theCase
 * @param {Answer | undefined} answer
 * @returns {Child[]}
 */
function taskSections(theCase, answer) {
  if (!answer?.work) return [];
  const solution = answer.grades.solution;
  const flags = solution?.flags ?? [];
  const notes = flags.map((flag) => ({ ...flag, element: card("note.partial", words(flag.code), [flag.message]) }));
  const leftOut = Object.entries(answer.work.left_out).map(([path, why]) => el("li", el("code", path), ` ${LEFT_OUT[why]}`));
  return [
    ...(solution ? verdictCards(answer, solution) : []),
    section("Flagged as likely forgery", flagCards(flags)),
    section("Tests", solution && testList(theCase, solution)),
    section("The agent's changes", answer.diff ? diffView(parseDiff(answer), notes, []) : el("p.quiet", "The agent made no change that counts.")),
    section("Changes that do not count", leftOut.length > 0 && el("ul", leftOut)),
    section("Conversation", conversation(answer.work.transcript)),
  ];
}
