// `node:querystring`.

function unescape(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
  }
}

function parse(text, separator, equals, { maxKeys = 1000, decodeURIComponent: decoder = querystring.unescape } = {}) {
  const result = Object.create(null);
  if (typeof text !== "string") return result;
  equals ||= "=";
  const decode = (part) => {
    try {
      return decoder(part.replaceAll("+", decoder === unescape ? " " : "%20"));
    } catch {
      return unescape(part.replaceAll("+", " "));
    }
  };
  for (const pair of text
    .split(separator || "&", maxKeys > 0 && maxKeys < Infinity ? maxKeys : undefined)
    .filter(Boolean)) {
    const [first, ...rest] = pair.split(equals);
    const [key, value] = [first, rest.join(equals)].map(decode);
    result[key] = key in result ? [result[key], value].flat() : value;
  }
  return result;
}

function stringify(object, separator, equals, { encodeURIComponent: encode = querystring.escape } = {}) {
  if (typeof object !== "object" || object === null) return "";
  const isPlain = (value) => ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value);
  const pair = (key, value) => encode(key) + (equals || "=") + encode(isPlain(value) ? String(value) : "");
  const pairs = Object.entries(object).flatMap(([key, values]) => [values].flat().map((value) => pair(key, value)));
  return pairs.join(separator || "&");
}

const querystring = {
  decode: parse,
  encode: stringify,
  escape: (text) => encodeURIComponent(text),
  parse,
  stringify,
  unescape,
};

module.exports = querystring;
