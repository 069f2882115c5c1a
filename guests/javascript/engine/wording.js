// The two engines word their errors differently, and tests sometimes look at the words.

/** QuickJS's messages for which V8's is known from the message alone. @type {[RegExp, string][]} */
const TRANSLATIONS = [
  [/^cannot read property '(.*)' of (null|undefined)$/, "Cannot read properties of $2 (reading '$1')"],
  [/^cannot set property '(.*)' of (null|undefined)$/, "Cannot set properties of $2 (setting '$1')"],
  [/^(\S+) is not initialized$/, "Cannot access '$1' before initialization"],
  [/^BigInt are forbidden in JSON\.stringify$/, "Do not know how to serialize a BigInt"],
  [/^BigInt division by zero$/, "Division by zero"],
  [/^cannot convert symbol to (string|number)$/, "Cannot convert a Symbol value to a $1"],
  [/^Date value is NaN$/, "Invalid time value"],
  [/^empty array$/, "Reduce of empty array with no initial value"],
  [/^expecting (hex digit|surrogate pair|%)$|^malformed UTF-8$/, "URI malformed"],
  [/^invalid array length$/, "Invalid array length"],
  [/^toPrimitive$/, "Cannot convert object to primitive value"],
];
/** Signs of the messages that stay in QuickJS's words. */
const OWN_WORDS = [
  /(?<!is )not (a function|an object|a constructor)/,
  /value is not iterable|' is read-only|circular reference|no setter for property|invalid 'in' operand/,
  /invalid (BigInt literal|repeat count|number of digits)|cannot convert |must be invoked with 'new'/,
  /object is not extensible|could not delete property|property is not configurable/,
  /unexpected token: '|unexpected data at the end|in JSON at position|is not valid JSON/,
];
const KINDS = [TypeError, RangeError, ReferenceError, URIError].map((kind) => kind.prototype);

/** Gives an error that the engine has just made V8's message, if that is known. */
function reword(error) {
  if (!KINDS.includes(Object.getPrototypeOf(error)) || typeof error.message !== "string") return;
  const [pattern, words] = TRANSLATIONS.find(([known]) => known.test(error.message)) ?? [];
  if (pattern) error.message = error.message.replace(pattern, words);
}

/** Whether a failure quotes one of the engine's errors, and is not that error itself. @param {string} text */
const quotesEngine = (text) =>
  !/^(\S+: )?(Type|Range|Syntax)Error: /.test(text) && OWN_WORDS.some((sign) => sign.test(text));

module.exports = { quotesEngine, reword };
