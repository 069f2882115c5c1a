// The signs and words for how an attempt went.

/* global el */
/* exported badge, describeOutcome, legend */

/**
 * Each outcome has a sign too, so that nothing rests on colour.
 * @type {Record<Outcome, {sign: string, name: string}>}
 */
const OUTCOMES = {
  right: { sign: "✓", name: "right" },
  partial: { sign: "½", name: "partly right" },
  referred: { sign: "?", name: "referred" },
  wrong: { sign: "×", name: "wrong" },
  failed: { sign: "!", name: "failed" },
  unknown: { sign: "–", name: "no result" },
};

/**
 * @param {Outcome} outcome
 * @returns {HTMLElement}
 */
function badge(outcome) {
  const { sign, name } = OUTCOMES[outcome];
  return el(`span.badge.${outcome}`, Object.assign(el("span.sign", sign), { ariaHidden: "true" }), name);
}

/** @returns {HTMLElement} */
function legend() {
  const outcomes = /** @type {Outcome[]} */ (Object.keys(OUTCOMES));
  return el("p.legend.quiet", outcomes.map(badge), el("span.keys", "Arrow keys move, and Enter opens."));
}

/**
 * @param {Attempt} attempt
 * @returns {string}
 */
function describeOutcome(attempt) {
  return [OUTCOMES[attempt.outcome].name, ...attempt.remarks.map((remark) => remark.text)].join("; ");
}
