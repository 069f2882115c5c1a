// The host's files, and `node:fs` over them.
const host = require("./host");
const { guarded, withAbsent } = require("./lacks");

const CODES = {
  "no-entry": "ENOENT",
  exist: "EEXIST",
  "is-directory": "EISDIR",
  "not-directory": "ENOTDIR",
  "not-empty": "ENOTEMPTY",
  "read-only": "EROFS",
};

function call(name, path, data = "") {
  const text = String(path).replace(/^file:\/\/(.*)/s, (_, rest) => decodeURIComponent(rest));
  const answer = host(name, text.startsWith("/") ? text : `/tree/${text}`, data);
  if (answer[0] === "+") return answer.slice(1);
  const code = CODES[answer.slice(1)] ?? "EPERM";
  throw Object.assign(new Error(`${code}: ${answer.slice(1)}, '${text}'`), { code, path: text });
}

/** "file", "dir" or nothing. */
function kind(path) {
  try {
    return call("kind", path);
  } catch {
    return undefined;
  }
}

const list = (path) => call("list", path).split("/").filter(Boolean);
const encoding = (options) => (typeof options === "string" ? options : options?.encoding);

const operations = {
  readFile(path, options) {
    if (/^utf-?8$/i.test(encoding(options))) return call("text", path);
    const bytes = globalThis.Buffer.from(call("bytes", path), "latin1");
    return encoding(options) ? bytes.toString(encoding(options)) : bytes;
  },
  writeFile(path, data, options) {
    if (options?.flag?.startsWith("a")) return operations.appendFile(path, data, encoding(options));
    call("write", path, globalThis.Buffer.from(data, encoding(options)).toString("latin1"));
  },
  appendFile(path, data, options) {
    const added = globalThis.Buffer.from(data, encoding(options)).toString("latin1");
    call("write", path, (kind(path) ? call("bytes", path) : "") + added);
  },
  stat(path) {
    const isFile = call("kind", path) === "file";
    const size = isFile ? call("bytes", path).length : 0;
    return guarded({ size, isFile: () => isFile, isDirectory: () => !isFile }, "fs.Stats.");
  },
  access: (path) => void call("kind", path),
  readdir(path, options) {
    const entry = (name) => ({ name, ...operations.stat(`${path}/${name}`) });
    return options?.withFileTypes ? list(path).map(entry) : list(path);
  },
  mkdir(path, options) {
    if (options?.recursive) {
      if (kind(path) === "dir") return;
      const parent = String(path).replace(/\/*[^/]*\/*$/, "");
      if (parent) operations.mkdir(parent, options);
    }
    call("mkdir", path);
  },
  mkdtemp(prefix) {
    let number = 100000;
    while (kind(prefix + number)) number += 1;
    call("mkdir", prefix + number);
    return prefix + number;
  },
  rm(path, options) {
    if (options?.force && !kind(path)) return;
    if (options?.recursive && kind(path) === "dir") {
      list(path).forEach((name) => operations.rm(`${path}/${name}`, options));
    }
    call("remove", path);
  },
  unlink: (path) => void call("remove", path),
};

function nodeFs() {
  const promises = withAbsent({}, "fs.promises.", "open rename copyFile lstat symlink chmod");
  const fs = withAbsent(
    { existsSync: (path) => Boolean(kind(path)), promises: guarded(promises, "fs.promises.") },
    "fs.",
    "openSync renameSync copyFileSync lstatSync symlinkSync createReadStream createWriteStream watch",
  );
  for (const [name, operation] of Object.entries(operations)) {
    fs[`${name}Sync`] = operation;
    promises[name] = async (...values) => fs[`${name}Sync`](...values);
    fs[name] = (...values) => {
      const callback = values.pop();
      promises[name](...values).then((result) => callback(null, result), callback);
    };
  }
  return guarded(fs, "fs.");
}

module.exports = { kind, text: (path) => call("text", path), nodeFs };
