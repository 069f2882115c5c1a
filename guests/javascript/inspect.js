// Values as text, for messages and logs. It is like Node's `util.inspect`, on one line.
const MAX_DEPTH = 4;
const MAX_ITEMS = 50;

function inspect(value) {
  return show(value, []);
}

function show(value, parents) {
  if (typeof value === "string") return `'${JSON.stringify(value).slice(1, -1)}'`;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (value instanceof RegExp || value instanceof Error) return String(value);
  if (parents.includes(value)) return "[Circular]";
  if (parents.length > MAX_DEPTH) return "[…]";
  const inner = (item) => show(item, [...parents, value]);
  const join = (items, each) => {
    const more = items.length > MAX_ITEMS ? ["…"] : [];
    const text = [...items.slice(0, MAX_ITEMS).map(each), ...more].join(", ");
    return text && ` ${text} `;
  };
  const kind = value.constructor?.name;
  const label = kind === undefined || kind === "Object" || kind === "Array" ? "" : `${kind} `;
  if (value instanceof Map) return `${label}{${join([...value], ([k, v]) => `${inner(k)} => ${inner(v)}`)}}`;
  if (value instanceof Set) return `${label}{${join([...value], inner)}}`;
  if (Array.isArray(value) || value.BYTES_PER_ELEMENT) return `${label}[${join([...value], inner)}]`;
  return `${label}{${join(Object.entries(value), ([key, item]) => `${key}: ${inner(item)}`)}}`;
}

const plain = (value) => (typeof value === "string" ? value : inspect(value));
const PLACEHOLDERS = { s: plain, d: Number, i: parseInt, f: parseFloat, j: JSON.stringify, o: inspect, O: inspect };

function format(...values) {
  if (typeof values[0] !== "string" || values.length === 1) return values.map(plain).join(" ");
  const text = values.shift().replace(/%([sdifjoO%])/g, (whole, letter) => {
    if (letter === "%") return "%";
    return values.length > 0 ? PLACEHOLDERS[letter](values.shift()) : whole;
  });
  return [text, ...values.map(plain)].join(" ");
}

module.exports = { format, inspect };
