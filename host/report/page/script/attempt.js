// Puts together all that there is to say of one attempt.

/* global blocks, card, el, facts, reviewSections, section, taskSections, triesSection, words */
/* exported explainAttempt */

/**
 * Why the attempt has its outcome, in a few lines.
 * @param {Case} theCase
 * @param {Attempt} attempt
 * @returns {HTMLElement}
 */
function outcomeCard(theCase, attempt) {
  const praise = attempt.outcome === "right" ? ["the expected verdict, with nothing missed and no false positive"] : [];
  const remarks = [...praise, ...attempt.remarks.map((remark) => remark.text)].join("; ");
  const isOfficialFailure = !attempt.answer && attempt.solved_official === false;
  return card(
    `outcome.${attempt.outcome}`,
    `${remarks.charAt(0).toUpperCase()}${remarks.slice(1)}.`,
    [],
    attempt.error && el("pre", attempt.error),
    facts([
      ["Verdict", attempt.verdict && words(attempt.verdict)],
      ["Expected", theCase.expected && words(theCase.expected)],
      ["Official verdict", isOfficialFailure && "not solved, as every failure is"],
      ["Repairs to the answer", attempt.repairs],
    ]),
  );
}

/**
 * @param {Measurement} measurement
 * @returns {Child}
 */
function measurementSection({ source, numbers, judgements, error }) {
  const rows = numbers.map(({ name, value, better }) => [name, String(Number(value.toFixed(2))), better]);
  const reasons = (judgements ?? []).map((each) =>
    card(
      "judgement.unknown",
      `${each.dimension}.${each.criterion}: ${each.score} of 5`,
      [],
      el("p.said", each.reason),
      el("pre", each.passage),
      !each.grounded && el("p.fault", "This passage is in none of the documents, so the score does not count."),
    ),
  );
  return section(
    `Scores by ${source}`,
    rows.length > 0 && blocks([{ table: [["measure", "value", "better"], ...rows] }]),
    reasons,
    error && el("p.said.fault", error),
  );
}

/**
 * @param {Run} run
 * @param {Case} theCase
 * @param {Diff} diff The case's.
 * @param {Attempt} attempt
 * @param {string} [runName] For the notes in the diff, if several runs have some.
 * @returns {{sections: Child[], notes: DiffNote[]}} The notes belong in the case's diff.
 */
function explainAttempt(run, theCase, diff, attempt, runName) {
  const answer = attempt.answer ? run.answers[attempt.answer] : undefined;
  const review = theCase.expected ? reviewSections(theCase, diff, answer, runName) : undefined;
  const grades = [...(review?.sections ?? taskSections(theCase, answer)), ...attempt.measurements.map(measurementSection)];
  const tries = triesSection(run, attempt);
  // A task's verdict stands in for this card.
  const outcome = !answer?.grades.solution && outcomeCard(theCase, attempt);
  // With no answer, the output is what explains the outcome.
  const sections = [outcome, ...(answer ? [...grades, tries] : [tries, ...grades])];
  return { sections, notes: review?.notes ?? [] };
}
