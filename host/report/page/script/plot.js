// Draws rates and differences, each with its interval. Every mark's figure is written beside it.

/* global el */
/* exported plot */

/**
 * @param {string} name The mark's class.
 * @param {[number, number] | undefined} ends
 * @returns {HTMLElement | undefined}
 */
function plotMark(name, ends) {
  if (!ends) return undefined;
  const mark = el(`span.${name}`);
  mark.style.setProperty("--from", `${ends[0] * 100}%`);
  mark.style.setProperty("--length", `${(ends[1] - ends[0]) * 100}%`);
  return mark;
}

/**
 * @param {PlotLine} line
 * @returns {HTMLElement}
 */
function plotLine(line) {
  const { worst, floor } = line;
  const track = el(
    "div.track",
    plotMark("interval", line.interval),
    plotMark("value", line.value),
    plotMark("floor", floor && [floor.at, floor.at]),
    plotMark("worst", worst && [worst.at, worst.at]),
  );
  const direction = line.is_lower_better && el("span.direction", "lower is better");
  const notes = [
    ...line.notes.map((note) => el("span", note)),
    worst && el("span.worst", worst.text),
    floor && el("span.floor", floor.text),
  ];
  return el(
    "div.rate",
    el("div.name", el("b", line.name), " ", direction, el("p.quiet", line.meaning)),
    el("div.figure", line.text ? el("b", line.text) : el("span.quiet", "no result")),
    el("div.picture", Object.assign(track, { ariaHidden: "true" }), el("p.notes.quiet", notes)),
  );
}

/**
 * @param {PlotLine[]} lines
 * @param {string[]} [labels] Of the axis, evenly spaced.
 * @returns {HTMLElement}
 */
function plot(lines, labels = ["0%", "50%", "100%"]) {
  if (!lines.length) return el("p.quiet", "No attempt has a result that a rate could count.");
  const axis = el("div.axis.quiet", labels.map((label) => el("span", label)));
  return el("div.plot", Object.assign(axis, { ariaHidden: "true" }), lines.map(plotLine));
}
