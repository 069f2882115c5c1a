// The top of a page: the results in brief, what they cannot show, and the terms that the page uses.

/* global button, disclosure, el, facts, link, plural */
/* exported limitationList, summaryCard, terms */

/** A longer list of names starts folded. */
const MAX_UNFOLDED_NAMES = 8;

/** @type {[string, string][]} */
const TERMS = [
  ["case", "One change to review, or one task to do, with its known answer."],
  ["attempt", "One answer to a case. A run may repeat each case. An attempt takes another try if the provider fails."],
  ["stratum", "A group of cases of one kind. The figures of two strata are never pooled."],
  ["cluster", "Cases that are not independent, such as those from one commit. They count as one in an interval."],
  ["root cause", "A known defect in a change. It is matched if a finding states it, and otherwise missed."],
  ["referred", "The grader was unsure whether a finding states a root cause. Recall is a range until someone rules."],
  ["false positive", "A major or blocking finding that states no known defect."],
  ["right", "The task is solved. Or the verdict is the expected one, with nothing missed and no false positive."],
  ["partly right", "A root cause is matched, or the only mistake is a false positive."],
  ["failed", "The executor crashed, ran out of time or gave no readable answer."],
  ["95% interval", "Where the rate would likely be on many more cases like these. Repeats do not narrow it."],
  ["worst case", "The rate if failures and referrals count against the executor. Otherwise failures are left out."],
  ["best control", "The best score of a program that does no real work, such as one that objects to everything."],
  ["judge", "A model that checks the grader. Figures that rest on its rulings are called model-labelled."],
];

/** @returns {HTMLElement} */
function terms() {
  return disclosure("What the terms mean", () => facts(TERMS));
}

/**
 * A stratum's result, as a button that leads to its section.
 * @param {HTMLElement} target
 * @param {string} name
 * @param {Children} result
 * @param {string[]} notes
 * @returns {HTMLElement}
 */
function summaryCard(target, name, result, notes) {
  const go = () => {
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  };
  return button([el("span.name", name), el("span.result", result), ...notes.map((note) => el("span.quiet", note))], go, "button.summary");
}

/**
 * The serious limitations come first.
 * @param {string} title
 * @param {Limitation[]} limitations
 * @param {(name: string) => string | undefined} addressOf The address of the case that has this name.
 * @returns {HTMLElement}
 */
function limitationList(title, limitations, addressOf) {
  /** @param {string[]} names */
  const listed = (names) =>
    names.flatMap((name, index) => {
      const address = addressOf(name);
      return [address ? link(address, name) : name, index + 1 < names.length ? ", " : "."];
    });
  /** @param {Limitation} limitation */
  const item = ({ lead, names, is_serious }) => {
    const isLong = names.length > MAX_UNFOLDED_NAMES;
    return el(
      is_serious ? "li.serious" : "li",
      is_serious && el("b", "Warning: "),
      names.length ? `${lead}: ` : lead,
      isLong ? disclosure(`show all ${names.length}`, () => listed(names)) : listed(names),
    );
  };
  const ordered = limitations.toSorted((a, b) => Number(b.is_serious) - Number(a.is_serious));
  const warnings = ordered.filter((limitation) => limitation.is_serious).length;
  return el(
    "section.limitations",
    el("h2", title, warnings > 0 && el("span.count", plural(warnings, "warning"))),
    ordered.length ? el("ul", ordered.map(item)) : el("p", "evalbox found no limitation."),
  );
}
