// Reads a date from text by V8's rules. The standard fixes only the ISO form, and V8 guesses at the
// rest: it takes each number for the next part of a day, a time or a zone that is still open.

const TOKEN = /\d+|\s+|[^\0-@\s]+|[^]/g;
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const ZONES = {
  __proto__: null,
  ut: 0,
  utc: 0,
  z: 0,
  gmt: 0,
  edt: -4,
  est: -5,
  cdt: -5,
  cst: -6,
  mdt: -6,
  mst: -7,
  pdt: -7,
  pst: -8,
};
const ISO_DAY = /^(\d{4}|\+\d{6}|-(?!0{6})\d{6})(?!\d)(?:-(0[1-9]|1[0-2])(?!\d)(?:-(0[1-9]|[12]\d|3[01])(?!\d))?)?/;
const ISO_TIME = /^t(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:z|([+-])([01]\d|2[0-3]):?([0-5]\d))?$/;

/** The runner loads this file late, when a test may have replaced `Date`. */
const { UTC } = require("./dates");

const isNumber = (token = "") => /^\d/.test(token);
const isSign = (token) => token === "+" || token === "-";
const isDay = (number) => number >= 1 && number <= 31;
const milliseconds = (digits = "") => Number(digits.padEnd(3, "0").slice(0, 3));

/** The text's tokens. What is in brackets becomes one token with no meaning. */
function tokensOf(text) {
  let depth = 0;
  return (text.match(TOKEN) ?? []).flatMap((token) => {
    if (token === "(") return depth++ === 0 ? ["("] : [];
    if (depth === 0) return [token];
    if (token === ")") depth -= 1;
    return [];
  });
}

function timeValue([year, month, day], [hour = 0, minute = 0, second = 0, thousandths = 0], zoneMinutes) {
  const isMidnight = hour === 24 && minute + second + thousandths === 0;
  if (
    month < 1 ||
    month > 12 ||
    !isDay(day) ||
    (!isMidnight && (hour > 23 || minute > 59 || second > 59 || thousandths > 999))
  )
    return NaN;
  // `Date.UTC` takes a year below 100 for one of the 1900s, and the calendar repeats after 400 years.
  const shift = year >= 0 && year < 100 ? 400 : 0;
  const value = UTC(year + shift, month - 1, day, hour, minute - zoneMinutes, second, thousandths);
  return value - (shift / 400) * 146097 * 864e5;
}

/** The parts of a date that have been read so far. */
class Guess {
  time = [];
  /** @type {{ sign?: number, hours?: number, minutes?: number }} */
  zone = {};
  namedMonth = 0;
  /** 0 after `am`, and 12 after `pm`. @type {number | undefined} */
  halfDay;

  /** @param {number[]} day @param {string[]} tokens */
  constructor(day, tokens) {
    this.day = day;
    this.tokens = tokens;
    this.hasNumber = day.length > 0;
  }

  skip(symbol) {
    return this.tokens[0] === symbol && Boolean(this.tokens.shift());
  }

  endTime(...numbers) {
    this.time = [...this.time, ...numbers, 0, 0, 0].slice(0, 4);
    return true;
  }

  /** Each of these returns whether the text may still be a date. */
  readNumber(number) {
    const { time, tokens, zone } = this;
    const continuesTime = time.length === 3 ? number < 1000 : (time.length === 1 || time.length === 2) && number < 60;
    this.hasNumber = true;
    if (this.skip(":")) {
      if (this.skip(":")) return time.push(number, 0) === 2;
      this.skip(".");
      return time.push(number) <= 4;
    }
    if (this.skip(".") && continuesTime)
      return isNumber(tokens[0]) && this.endTime(number, milliseconds(tokens.shift()));
    if (zone.hours !== undefined && zone.minutes === undefined && number < 60) {
      zone.minutes = number;
      return true;
    }
    if (continuesTime) return this.endTime(number) && /^(\s+|z|[+-]|)$/.test(tokens[0] ?? "");
    this.skip("-");
    return this.day.push(number) <= 3;
  }

  readWord(word) {
    if ((word === "am" || word === "pm") && this.time.length > 0) {
      this.halfDay = word === "am" ? 0 : 12;
    } else if (MONTHS.includes(word.slice(0, 3))) {
      this.namedMonth = MONTHS.indexOf(word.slice(0, 3)) + 1;
      this.skip("-");
    } else if (word in ZONES && this.hasNumber) {
      this.zone = { sign: ZONES[word] < 0 ? -1 : 1, hours: Math.abs(ZONES[word]), minutes: 0 };
    } else {
      return !this.hasNumber && !isNumber(this.tokens[0]);
    }
    return true;
  }

  readOffset(symbol) {
    const digits = isNumber(this.tokens[0]) ? this.tokens.shift() : "";
    const [sign, number] = [symbol === "-" ? -1 : 1, Number(digits)];
    this.hasNumber = true;
    if (this.tokens[0] === ":") this.zone = { sign, hours: number };
    else if (digits.length === 1 || digits.length === 2) this.zone = { sign, hours: number, minutes: 0 };
    else if (digits.length === 3 || digits.length === 4)
      this.zone = { sign, hours: Math.floor(number / 100), minutes: number % 100 };
    else return false;
    return true;
  }

  read(token) {
    if (isNumber(token)) return this.readNumber(Number(token.replace(/^0+/, "").slice(0, 9)));
    if (/^[^\0-@\s]/.test(token)) return this.readWord(token);
    if (isSign(token) && ((this.zone.hours === 0 && this.zone.minutes === 0) || this.time.length > 0))
      return this.readOffset(token);
    return !(this.hasNumber && (isSign(token) || token === ")"));
  }

  value() {
    const [a, b = 1, c = 1] = this.day;
    const month = this.namedMonth;
    const [year, ...rest] = month ? (isDay(a) ? [b, month, a] : [a, month, b]) : isDay(a) ? [c, a, b] : [a, b, c];
    if (this.day.length === 0 || (this.halfDay !== undefined && this.time[0] > 12)) return NaN;
    if (this.halfDay !== undefined) this.time[0] = (this.time[0] % 12) + this.halfDay;
    const { sign = 1, hours = 0, minutes = 0 } = this.zone;
    const century = year < 0 || year > 99 ? 0 : year < 50 ? 2000 : 1900;
    return timeValue(
      /** @type {any} */ ([year + century, ...rest]),
      /** @type {any} */ (this.time),
      sign * (hours * 60 + minutes),
    );
  }
}

/** @param {string} written @returns {number} */
function parseDate(written) {
  const text = written.split("\0")[0].replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const [start = "", ...parts] = text.match(ISO_DAY) ?? [];
  const day = parts.filter(Boolean).map(Number);
  const rest = text.slice(start.length);
  if (start && /^(t(?![^\0-@\s])|$)/.test(rest)) {
    const [time, hour, minute, second, fraction, sign, zoneHours = 0, zoneMinutes = 0] = rest.match(ISO_TIME) ?? [];
    if ((rest && !time) || (hour === "24" && Number(fraction) > 0)) return NaN;
    const offset = (sign === "-" ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    return timeValue(
      [day[0], day[1] ?? 1, day[2] ?? 1],
      [Number(hour ?? 0), Number(minute ?? 0), Number(second ?? 0), milliseconds(fraction)],
      offset,
    );
  }
  const guess = new Guess(day, tokensOf(start && day.length < 3 ? rest.replace(/^-/, "") : rest));
  if (!start && /^-0{6}(?!\d)/.test(rest)) guess.tokens.splice(1, 1);
  while (guess.tokens.length > 0) if (!guess.read(guess.tokens.shift())) return NaN;
  return guess.value();
}

module.exports = { parseDate };
