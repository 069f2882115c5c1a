// Each call of the executor in an attempt, and what it wrote.

/* global conversation, disclosure, el, plural, section */
/* exported triesSection */

/**
 * @param {string} name
 * @param {string | undefined} digest
 * @param {Run} run
 * @param {boolean} isOpen
 * @returns {HTMLElement}
 */
function stream(name, digest, run, isOpen) {
  if (!digest) return el("p.quiet", `Nothing on ${name}.`);
  const { start, left_out, end } = run.outputs[digest];
  const gap = `${plural(left_out, "byte")} left out here. The run's file output/${digest} has them.`;
  return el(`div.${name}`, disclosure(name, () => [el("pre", start), left_out > 0 && el("p.quiet", gap), end && el("pre", end)], isOpen));
}

/**
 * The output of the last try starts open if the attempt has no answer.
 * @param {Run} run
 * @param {Attempt} attempt
 * @returns {Child}
 */
function triesSection(run, attempt) {
  const { tries } = attempt;
  const parts = tries.map((each, index) => {
    const isLast = index + 1 === tries.length;
    const isOpen = isLast && !attempt.answer;
    const time = each.seconds === undefined ? "" : ` after ${each.seconds.toFixed(1)} s`;
    return el(
      "div.try",
      el("p", el("b", `Try ${index + 1} of ${tries.length}: `), each.ending, time),
      !isLast && el("p.said.quiet", each.detail),
      conversation(each.transcript ?? []),
      stream("stdout", each.stdout, run, isOpen),
      stream("stderr", each.stderr, run, isOpen),
    );
  });
  return section("The executor's own output", parts, attempt.cost && el("p.quiet", `The attempt cost ${attempt.cost}.`));
}
