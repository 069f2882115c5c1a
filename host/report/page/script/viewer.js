// Shows over the page whatever the address names, so that links and the Back button work.

/* global button, el */
/* exported addressOf, startViewer */

/**
 * @typedef {object} View
 * @property {Children} title
 * @property {HTMLElement} body
 * @property {string[]} siblings The addresses that Previous and Next step through.
 * @property {number} position Its index among those.
 * @property {() => HTMLElement | undefined} reveal Finds what stands for it in the overview.
 */

/**
 * @param {...(string | number)} parts
 * @returns {string}
 */
function addressOf(...parts) {
  return `#${parts.map(encodeURIComponent).join("/")}`;
}

/** @returns {string[]} The parts of the page's address, or none if they cannot be read. */
function addressParts() {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** @param {(parts: string[]) => View | undefined} find */
function startViewer(find) {
  const [main] = document.getElementsByTagName("main");
  const [dialog] = document.getElementsByTagName("dialog");
  const notice = Object.assign(el("p.notice"), { role: "alert", hidden: true });
  main.prepend(notice);
  /** @type {View | undefined} */
  let shown;
  /** @type {Element | null} The link that opened it, until the reader steps on from there. */
  let opener = null;
  let isAfterOverview = false;
  // The focus decides what is in view when the viewer closes.
  history.scrollRestoration = "manual";

  /**
   * @param {View} view
   * @param {string} [pressed] The button that keeps the focus.
   */
  function show(view, pressed) {
    /** @type {(label: string, address: string | undefined) => HTMLElement} */
    const stepper = (label, address) => {
      const step = () => {
        if (!address) return;
        opener = null;
        history.replaceState(null, "", address);
        follow(label);
      };
      return Object.assign(button(label, step), { ariaDisabled: String(!address) });
    };
    const buttons = [
      stepper("Previous", view.siblings[view.position - 1]),
      stepper("Next", view.siblings[view.position + 1]),
      button("Close", () => dialog.close()),
    ];
    const title = Object.assign(el("h2", view.title), { id: "viewer-title" });
    const place = el("span.quiet", `${view.position + 1} of ${view.siblings.length}`);
    dialog.replaceChildren(el("header", title, el("nav", place, buttons)), view.body);
    if (!dialog.open) dialog.showModal();
    buttons.find((each) => each.textContent === (pressed ?? "Close"))?.focus();
    dialog.scrollTop = 0;
    shown = view;
  }

  function hide() {
    dialog.close();
    dialog.replaceChildren();
    const target = shown && (opener instanceof HTMLAnchorElement && opener.tabIndex >= 0 ? opener : shown.reveal());
    target?.focus();
    target?.scrollIntoView({ block: "nearest" });
    shown = undefined;
  }

  /** @param {string} [pressed] */
  function follow(pressed) {
    const view = location.hash ? find(addressParts()) : undefined;
    if (view) show(view, pressed);
    else hide();
    notice.hidden = Boolean(view) || !location.hash;
    if (notice.hidden) return;
    notice.replaceChildren(el("span", `This page has nothing at ${location.hash}. The link may be to another page.`));
    notice.scrollIntoView();
  }

  addEventListener("hashchange", ({ oldURL }) => {
    isAfterOverview = !new URL(oldURL).hash;
    if (location.hash) opener = dialog.open ? null : document.activeElement;
    follow();
  });
  dialog.addEventListener("close", () => {
    if (dialog.open || !shown) return;
    if (isAfterOverview) return history.back();
    history.replaceState(null, "", location.href.split("#")[0]);
    follow();
  });
  follow();
}
