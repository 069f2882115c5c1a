// Reads a diff, and draws it with notes at its lines.

/* global disclosure, el */
/* exported diffView, hasLine, parseDiff */

/** @typedef {{kind: string, text: string, number?: number}} DiffLine `number` is in the new file. */
/** @typedef {{path: string, lines: DiffLine[]}} DiffFile */
/** @typedef {{files: DiffFile[], isCut: boolean, isLong: boolean}} Diff */
/** @typedef {{file?: string, line?: number, element: HTMLElement}} DiffNote */
/** @typedef {{file: string, lines: [number, number]}} DiffSpan */

/** In a longer diff, only the files that have notes start open. */
const MAX_UNFOLDED_CHARACTERS = 30_000;

/**
 * @param {{diff: string, diff_paths: Record<string, string>}} source
 * @returns {Diff}
 */
function parseDiff({ diff, diff_paths }) {
  /** @type {DiffFile[]} */
  const files = [];
  let number = 0;
  let oldLeft = 0;
  let newLeft = 0;
  let isInHeader = false;
  for (const text of diff ? diff.replace(/\n$/, "").split("\n") : []) {
    const isInHunk = oldLeft + newLeft > 0;
    if (!files.length || (!isInHunk && (text.startsWith("diff ") || (text.startsWith("--- ") && !isInHeader)))) {
      files.push({ path: text.replace(/^diff --git a\/(.*) b\/\1$/, "$1"), lines: [] });
      isInHeader = true;
    }
    const file = files[files.length - 1];
    const hunk = /^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) {
      [oldLeft, number, newLeft] = [hunk[1] ?? 1, hunk[2], hunk[3] ?? 1].map(Number);
      isInHeader = false;
      file.lines.push({ kind: "heading", text });
    } else if (isInHunk && text[0] === "-") {
      oldLeft -= 1;
      file.lines.push({ kind: "removed", text });
    } else if (isInHunk && text[0] !== "\\") {
      newLeft -= 1;
      if (text[0] !== "+") oldLeft -= 1;
      file.lines.push({ kind: text[0] === "+" ? "added" : "kept", text, number: number++ });
    } else if (/^(diff|index|---|\+\+\+) /.test(text)) {
      file.path = diff_paths[text] ?? file.path;
    } else {
      file.lines.push({ kind: "heading", text });
    }
  }
  // A whole diff ends in a line end.
  return { files, isCut: diff.endsWith("…"), isLong: diff.length > MAX_UNFOLDED_CHARACTERS };
}

/**
 * @param {Diff} diff
 * @param {{file?: string, line?: number}} place
 * @returns {boolean}
 */
function hasLine(diff, { file, line }) {
  const lines = diff.files.find((each) => each.path === file)?.lines ?? [];
  return line !== undefined && lines.some((each) => each.number === line);
}

/**
 * @param {DiffFile} file
 * @param {DiffNote[]} notes Those in this file.
 * @param {DiffSpan[]} spans The same.
 * @returns {HTMLElement[]}
 */
function diffLines(file, notes, spans) {
  return file.lines.flatMap(({ kind, text, number }) => {
    const line = el(`div.line.${kind}`, el("span", number?.toString()), el("span", text));
    if (number === undefined) return [line];
    line.classList.toggle("defect", spans.some(({ lines }) => lines[0] <= number && number <= lines[1]));
    return [line, ...notes.filter((note) => note.line === number).map((note) => note.element)];
  });
}

/**
 * @param {Diff} diff
 * @param {DiffNote[]} notes Each goes under its line.
 * @param {DiffSpan[]} spans The lines to mark as holding a defect.
 * @returns {Child[]}
 */
function diffView(diff, notes, spans) {
  const files = diff.files.map((file) => {
    const ownNotes = notes.filter((note) => note.file === file.path);
    const ownSpans = spans.filter((span) => span.file === file.path);
    /** @param {string} kind */
    const total = (kind) => file.lines.filter((line) => line.kind === kind).length;
    const label = [el("code", file.path), el("span.quiet", ` +${total("added")} −${total("removed")}`)];
    const isOpen = !diff.isLong || ownNotes.length + ownSpans.length > 0;
    return el("div.diff", disclosure(label, () => diffLines(file, ownNotes, ownSpans), isOpen));
  });
  return [diff.isCut && el("p.notice", "The diff is too long, so only its start is shown."), ...files];
}
