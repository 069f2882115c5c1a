/* global blocks, el, explain, grid, legend, plot */

/** @type {Data} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const [main] = document.getElementsByTagName("main");
const [dialog] = document.getElementsByTagName("dialog");

/**
 * Opens an attempt, and puts it in the address so that it can be linked to.
 * @param {number} index
 * @param {string} [focus] The button to leave the focus on.
 */
function show(index, focus = "Close") {
  const attempt = data.attempts[index];
  if (!attempt) return;
  const actions = { Previous: () => show(index - 1, "Previous"), Next: () => show(index + 1, "Next"), Close: () => dialog.close() };
  const buttons = Object.entries(actions).map(([name, onclick]) => Object.assign(el("button", name), { onclick }));
  const title = Object.assign(el("h2", `${attempt.case}, repeat ${attempt.repeat}: ${attempt.outcome}`), { id: "attempt" });
  dialog.replaceChildren(el("header", title, buttons), explain(data, attempt));
  if (!dialog.open) dialog.showModal();
  buttons.find((button) => button.textContent === focus)?.focus();
  history.replaceState(null, "", address(attempt));
}

/**
 * @param {Attempt} attempt
 * @returns {string}
 */
function address(attempt) {
  return `#${encodeURIComponent(attempt.case)}/${attempt.repeat}`;
}

function follow() {
  show(data.attempts.findIndex((attempt) => address(attempt) === location.hash));
}

const sections = data.strata.map((stratum) =>
  el(
    "section",
    el("h2", stratum.title),
    plot(stratum.rates),
    el("h3", "Attempts"),
    legend(),
    grid(data.attempts, stratum.id),
    blocks(stratum.counts),
    el("details", el("summary", "Figures for each case"), blocks(stratum.cases)),
  ),
);
main.replaceChildren(...blocks(data.opening), ...sections, ...blocks(data.closing));
document.title = `evalbox: ${data.opening[0].title}`;
main.addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && show(Number(target.value)));
dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", "#"));
addEventListener("hashchange", follow);
follow();
