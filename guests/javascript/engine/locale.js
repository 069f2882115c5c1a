// The methods that depend on a locale. QuickJS has no locale data and would answer wrongly, so these
// answer only where the answer for American English is plain.
const { lack } = require("../lacks");
const { replaceMethod } = require("./replace");

/** Printable ASCII and tabs and line breaks, in the order of Unicode's default collation. */
const ORDER = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const isPlain = (text) => /^[\t\n\r -~]*$/.test(text);
const isEnglish = ([locale, options]) => [undefined, "en", "en-US"].includes(locale) && options === undefined;

function compare(a, b) {
  const [left, right] = [a.toLowerCase(), b.toLowerCase()];
  for (let at = 0; at < left.length && at < right.length; at += 1) {
    if (left[at] !== right[at]) return Math.sign(ORDER.indexOf(left[at]) - ORDER.indexOf(right[at]));
  }
  // Where only the case differs, a small letter comes first.
  return Math.sign(left.length - right.length) || (a === b ? 0 : a > b ? -1 : 1);
}

replaceMethod(String.prototype, "localeCompare", (original, self, [other, ...rest]) => {
  if (self === undefined || self === null) return original.call(self);
  const [a, b] = [`${self}`, `${other}`];
  if (isEnglish(/** @type {any} */ (rest)) && (a === b || isPlain(a + b))) return compare(a, b);
  throw lack("`localeCompare` with options, or beyond ASCII");
});

for (const name of ["toLocaleLowerCase", "toLocaleUpperCase"]) {
  replaceMethod(String.prototype, name, (original, self, [locale]) => {
    if (!isEnglish([locale, undefined])) throw lack(`\`${name}\` with a locale`);
    return original.call(self);
  });
}

for (const { prototype } of [Number, BigInt]) {
  replaceMethod(prototype, "toLocaleString", (_, self, [locale, options]) => {
    const digits = String(prototype.valueOf.call(self));
    if (!isEnglish([locale, options]) || !/^-?\d+(\.\d{1,3})?$/.test(digits)) throw lack("`toLocaleString`");
    return digits.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
  });
}

for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
  replaceMethod(Date.prototype, name, () => {
    throw lack(`a date's \`${name}\``);
  });
}
