// `node:buffer`: the npm package, with what Node has added since that was written.
const { toBase64, toHex } = require("../engine/features");
const { onDemand, withAbsent } = require("../lacks");
const { ported } = require("./builtins");

const buffer = ported("buffer/index.js");
const { Buffer } = buffer;
const isUrlSafe = (encoding) => typeof encoding === "string" && encoding.toLowerCase() === "base64url";

// The package reads either alphabet as `base64`.
const TAKE_ENCODING = [
  [Buffer, "from"],
  [Buffer, "byteLength"],
  [Buffer, "alloc"],
  [Buffer.prototype, "write"],
];
for (const [object, name] of TAKE_ENCODING) {
  const original = object[name];
  object[name] = function (first, ...rest) {
    return original.call(this, first, ...rest.map((value) => (isUrlSafe(value) ? "base64" : value)));
  };
}
const { toString } = Buffer.prototype;
Buffer.prototype.toString = function (encoding, start, end) {
  // The engine's own are much faster.
  const part = () => this.subarray(Math.max(start ?? 0, 0), Math.max(end ?? Infinity, 0));
  if (isUrlSafe(encoding)) return toBase64.call(part(), { alphabet: "base64url", omitPadding: true });
  if (encoding === "base64" || encoding === "hex") return (encoding === "hex" ? toHex : toBase64).call(part());
  const text = toString.call(this, encoding, start, end);
  if (!text.includes("\uFFFD") || !/^utf-?8$/i.test(encoding ?? "utf8")) return text;
  // The package replaces each byte of a broken character, and Node the whole of it.
  return new (require("../web/encoding").TextDecoder)("utf-8", { ignoreBOM: true }).decode(part());
};
const { isEncoding } = Buffer;
Buffer.isEncoding = (encoding) => isUrlSafe(encoding) || isEncoding(encoding);
for (const name of ["readBigUInt64LE", "readBigUInt64BE", "writeBigUInt64LE", "writeBigUInt64BE"]) {
  Buffer.prototype[name.replace("UInt", "Uint")] = Buffer.prototype[name];
}
withAbsent(Buffer, "Buffer.", "copyBytesFrom");
withAbsent(
  Buffer.prototype,
  "Buffer.",
  "utf8Slice utf8Write latin1Slice latin1Write asciiSlice hexSlice base64Slice ucs2Slice asciiWrite hexWrite base64Write ucs2Write",
);

Object.assign(buffer, { atob, btoa, constants: { MAX_LENGTH: buffer.kMaxLength, MAX_STRING_LENGTH: 536870888 } });
for (const name of ["Blob", "File"]) onDemand(buffer, name, () => require("../web/blob")[name]);

module.exports = withAbsent(buffer, "buffer.", "transcode isUtf8 isAscii resolveObjectURL");
