// `node:crypto` and the global `crypto`: hashes, and random values from the seeded source.
const { lack, withAbsent } = require("../lacks");
const { timers } = require("../loop");
const { ported } = require("./builtins");
const { invalidType, nodeError } = require("./errors");

const ABSENT = `checkPrime checkPrimeSync createCipheriv createDecipheriv createDiffieHellman createECDH createPrivateKey
  createPublicKey createSecretKey createSign createVerify diffieHellman generatePrime generatePrimeSync getCiphers getCurves hkdf
  hkdfSync pbkdf2 pbkdf2Sync generateKeyPair generateKeyPairSync generateKey generateKeySync privateDecrypt privateEncrypt
  publicDecrypt publicEncrypt randomFill scrypt scryptSync sign verify Certificate Cipher Cipheriv Decipher Decipheriv ECDH Hash
  Hmac KeyObject Sign Verify X509Certificate constants createCipher createDecipher getCipherInfo getDiffieHellman
  pseudoRandomBytes`;
/** The file of `@noble/hashes` that has each. */
const HASHES = {
  md5: "legacy",
  sha1: "legacy",
  ripemd160: "legacy",
  sha224: "sha2",
  sha256: "sha2",
  sha384: "sha2",
  sha512: "sha2",
};
/** A test may replace `Math.random`, which does not change Node's random bytes. */
const { random } = Math;

class CryptoKey {}

function algorithm(name) {
  const key = String(name?.name ?? name)
    .toLowerCase()
    .replace("-", "");
  if (!Object.hasOwn(HASHES, key)) throw lack(`the hash \`${key}\``);
  return ported(`@noble/hashes/${HASHES[key]}`)[key];
}

function bytesOf(data, encoding = undefined) {
  if (typeof data === "string") return Buffer.from(data, encoding);
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  throw invalidType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}
const viewOf = (data) => bytesOf(data instanceof ArrayBuffer ? new Uint8Array(data) : data);

function hasher(state) {
  const hash = {
    update: (data, encoding) => state.update(bytesOf(data, encoding)) && hash,
    digest(encoding) {
      const bytes = Buffer.from(state.digest());
      return encoding && encoding !== "buffer" ? bytes.toString(encoding) : bytes;
    },
    copy: () => hasher(state.clone()),
  };
  return withAbsent(hash, "Hash.", "write end read pipe on once emit destroy setEncoding");
}

function getRandomValues(array) {
  const bytes = viewOf(array);
  const words = new Int32Array(Math.ceil(bytes.length / 4));
  // `Math.random` is too slow for a large array, so it only seeds a xorshift.
  for (let at = 0, word = 0; at < words.length; at += 1) {
    if (at < 8 || at % 256 === 0) word = (random() * 2 ** 32) | 0;
    word ^= word << 13;
    word ^= word >>> 17;
    words[at] = word ^= word << 5;
  }
  bytes.set(new Uint8Array(words.buffer, 0, bytes.length));
  return array;
}

function randomUUID() {
  const digit = (letter) => Math.floor(letter === "x" ? random() * 16 : 8 + random() * 4).toString(16);
  return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, digit);
}

/** Returns the value, or gives it to the callback if there is one. */
const deliver = (value, callback) => (callback ? void timers.setImmediate(callback, null, value) : value);

function randomInt(...values) {
  const callback = typeof values.at(-1) === "function" ? values.pop() : undefined;
  const [low, high] = values.length === 1 ? [0, values[0]] : values;
  if (!Number.isSafeInteger(low) || !Number.isSafeInteger(high)) throw invalidType("max", "a safe integer", high);
  if (high <= low) throw nodeError(RangeError, "ERR_OUT_OF_RANGE", 'The value of "max" is out of range.');
  return deliver(low + Math.floor(random() * (high - low)), callback);
}

function timingSafeEqual(a, b) {
  const [left, right] = [a, b].map(viewOf);
  if (left.length === right.length) return left.every((byte, at) => byte === right[at]);
  throw nodeError(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
}

async function digest(name, data) {
  if (!/^sha-(1|256|384|512)$/i.test(name?.name ?? name))
    throw new DOMException("Unrecognized algorithm name", "NotSupportedError");
  if (typeof data === "string") throw invalidType("data", "an ArrayBuffer or a view of one", data);
  return algorithm(name)(viewOf(data)).slice().buffer;
}

/** The bytes of each key for HMAC. No other kind of key can be made. */
const secrets = new WeakMap();
const isHmac = (method) => /^hmac$/i.test(method?.name ?? method);

async function importKey(format, data, method, extractable, usages) {
  if (format !== "raw" || !isHmac(method) || viewOf(data).length === 0) throw lack("keys other than raw ones for HMAC");
  const hash = { name: String(method.hash?.name ?? method.hash).toUpperCase() };
  const key = Object.assign(new CryptoKey(), {
    type: "secret",
    extractable,
    algorithm: { name: "HMAC", hash },
    usages,
  });
  secrets.set(key, Uint8Array.from(viewOf(data)));
  return key;
}

function signature(usage, method, key, data) {
  if (!isHmac(method) || !secrets.has(key) || !key.usages.includes(usage))
    throw lack(`this use of \`crypto.subtle.${usage}\``);
  return ported("@noble/hashes/hmac").hmac(algorithm(key.algorithm.hash), secrets.get(key), viewOf(data));
}

const subtle = {
  digest,
  importKey,
  sign: async (method, key, data) => signature("sign", method, key, data).slice().buffer,
  verify: async (method, key, given, data) =>
    Buffer.compare(signature("verify", method, key, data), viewOf(given)) === 0,
};
withAbsent(subtle, "crypto.subtle.", "decrypt deriveBits deriveKey encrypt exportKey generateKey unwrapKey wrapKey");

const crypto = {
  createHash: (name) => hasher(algorithm(name).create()),
  createHmac: (name, key) => hasher(ported("@noble/hashes/hmac").hmac.create(algorithm(name), viewOf(key))),
  getFips: () => 0,
  getHashes: () => Object.keys(HASHES),
  getRandomValues,
  hash: (name, data, encoding = "hex") => crypto.createHash(name).update(data).digest(encoding),
  randomBytes: (size, callback) => deliver(getRandomValues(Buffer.alloc(size)), callback),
  randomFillSync(array, offset = 0, size = undefined) {
    getRandomValues(viewOf(array).subarray(offset, size === undefined ? undefined : offset + size));
    return array;
  },
  randomInt,
  randomUUID,
  subtle,
  timingSafeEqual,
  webcrypto: { getRandomValues, randomUUID, subtle, CryptoKey },
};

module.exports = withAbsent(crypto, "crypto.", ABSENT);
