// `node:fs`, over the host's files.
const files = require("../files");
const { doubt, lack, withAbsent } = require("../lacks");
const { timers } = require("../loop");
const { builtin } = require("./builtins");
const { invalidType } = require("./errors");

const { call } = files;
const ABSENT = `chown chmod close cp fchown fchmod fdatasync fstat fsync ftruncate futimes glob lchown lchmod link lutimes open opendir
  read readv statfs truncate utimes write writev`;
const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, O_RDONLY: 0, O_WRONLY: 1, O_RDWR: 2, COPYFILE_EXCL: 1 };

function pathOf(path) {
  if (typeof path === "string") return path;
  if (typeof path === "number") throw lack("file descriptors");
  if (path?.href) return builtin("url").fileURLToPath(path);
  if (path instanceof Uint8Array) return Buffer.from(path).toString();
  throw invalidType("path", "of type string or an instance of Buffer or URL", path);
}

const encodingOf = (options) => (typeof options === "string" ? options : options?.encoding);

/** The methods that tell what kind of entry this is. */
class Entry {
  #kind;

  constructor(kind) {
    this.#kind = kind;
  }

  isFile() {
    return this.#kind === "f";
  }

  isDirectory() {
    return this.#kind === "d";
  }

  isSymbolicLink() {
    return this.#kind === "l";
  }
}
for (const name of ["isFIFO", "isSocket", "isBlockDevice", "isCharacterDevice"]) Entry.prototype[name] = () => false;

class Dirent extends Entry {}
class Stats extends Entry {}
for (const name of "mode uid gid blksize blocks atime mtime ctime birthtime atimeMs mtimeMs ctimeMs birthtimeMs".split(
  " ",
)) {
  const get = () => {
    doubt("files' modes, owners and times");
    return name.endsWith("time") ? new Date(0) : name === "mode" ? 0o644 : 0;
  };
  Object.defineProperty(Stats.prototype, name, { get });
}

function stat(path, options) {
  if (options?.throwIfNoEntry === false && !files.kind(path)) return undefined;
  const [kind, size, ino] = call("stat", path).split(" ");
  return Object.assign(new Stats(kind), { size: Number(size), ino: Number(ino), dev: 1, nlink: 1 });
}

function lstat(path, options) {
  const full = files.normalise(path);
  const dir = files.realPath(files.directory(full));
  const isLink = dir && files.kind(dir) === "d" && files.list(dir).get(full.slice(full.lastIndexOf("/") + 1)) === "l";
  return isLink ? new Stats("l") : stat(path, options);
}

function readdir(path, options) {
  return [...files.list(path)].flatMap(([name, kind]) => {
    const entry = options?.withFileTypes ? Object.assign(new Dirent(kind), { name, parentPath: path, path }) : name;
    const within = options?.recursive && kind === "d" ? readdir(`${path}/${name}`, options) : [];
    return [entry, ...within.map((inner) => (typeof inner === "string" ? `${name}/${inner}` : inner))];
  });
}

function writeFile(path, data, options) {
  const flag = options?.flag ?? "w";
  if (flag.includes("x") && files.kind(path)) call("mkdir", path);
  if (typeof data !== "string" && !ArrayBuffer.isView(data))
    throw invalidType("data", "of type string or an instance of Buffer", data);
  const bytes =
    typeof data === "string"
      ? Buffer.from(data, encodingOf(options))
      : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const before = flag.startsWith("a") && files.kind(path) ? call("bytes", path) : "";
  call("write", path, before + bytes.toString("latin1"));
}

function mkdir(path, options) {
  if (!options?.recursive) return void call("mkdir", path);
  if (files.kind(path) === "d") return undefined;
  const full = files.normalise(path);
  const first = mkdir(files.directory(full), options);
  call("mkdir", path);
  return first ?? full;
}

function rm(path, options) {
  const stats = lstat(path, { throwIfNoEntry: !options?.force });
  if (!stats) return;
  if (stats.isDirectory()) {
    if (!options?.recursive)
      throw Object.assign(new Error(`Path is a directory: ${path}`), { name: "SystemError", code: "ERR_FS_EISDIR" });
    for (const name of files.list(path).keys()) rm(`${path}/${name}`, options);
  }
  call("remove", path);
}

/** Each takes a path first. */
const operations = {
  access: (path) => void call("stat", path),
  appendFile: (path, data, options) => writeFile(path, data, { flag: "a", encoding: encodingOf(options) }),
  copyFile: (path, to, mode) => writeFile(pathOf(to), operations.readFile(path), { flag: mode & 1 ? "wx" : "w" }),
  lstat,
  mkdir,
  mkdtemp(prefix) {
    let number = 100000;
    while (files.kind(prefix + number)) number += 1;
    call("mkdir", prefix + number);
    return prefix + number;
  },
  readdir,
  readFile(path, options = undefined) {
    if (/^utf-?8$/i.test(encodingOf(options))) return call("text", path);
    const bytes = Buffer.from(call("bytes", path), "latin1");
    return encodingOf(options) ? bytes.toString(encodingOf(options)) : bytes;
  },
  readlink: (path) => call("readlink", path),
  realpath: (path) => files.realPath(path) ?? call("stat", path),
  rename: (path, to) => void call("rename", path, files.absolute(pathOf(to))),
  rm,
  rmdir: (path, options) => (options?.recursive ? rm(path, options) : void (files.list(path) && call("remove", path))),
  stat,
  symlink: (target, path) => void call("symlink", pathOf(path), target),
  unlink: (path) => void call(lstat(path).isDirectory() ? "bytes" : "remove", path),
  writeFile,
};

function existsSync(path) {
  try {
    return Boolean(files.kind(pathOf(path)));
  } catch {
    return false;
  }
}

function createReadStream(path, options) {
  const {
    start = 0,
    end = Infinity,
    highWaterMark = 65536,
    fd = undefined,
  } = typeof options === "object" ? options : {};
  let rest;
  function read() {
    timers.setImmediate(() => {
      try {
        rest ??= operations.readFile(pathOf(fd ?? path)).subarray(start, end + 1);
      } catch (error) {
        return void this.destroy(error);
      }
      const chunk = rest.subarray(0, highWaterMark);
      rest = rest.subarray(highWaterMark);
      this.push(chunk.length > 0 ? chunk : null);
    });
  }
  return Object.assign(new (builtin("stream").Readable)({ read, highWaterMark, encoding: encodingOf(options) }), {
    path,
  });
}

const promises = { constants };
const fs = { ...constants, constants, createReadStream, Dirent, existsSync, promises, Stats };
fs["exists"] = (path, callback) => void timers.setImmediate(callback, existsSync(path));
for (const [name, operation] of Object.entries(operations)) {
  const now = (path, ...rest) => /** @type {Function} */ (operation)(pathOf(path), ...rest);
  // As in Node, the work is done after the code that asked for it, and after the promises that are ready.
  const later = (...values) => {
    const callback = values.pop();
    if (typeof callback !== "function") throw invalidType("cb", "of type function", callback);
    timers.setImmediate(() => {
      let result;
      try {
        result = now(values[0], ...values.slice(1));
      } catch (error) {
        return callback(error);
      }
      callback(null, result);
    });
  };
  fs[`${name}Sync`] = now;
  fs[name] = later;
  promises[name] = (...values) =>
    new Promise((resolve, reject) => later(...values, (error, result) => (error ? reject(error) : resolve(result))));
}
for (const name of ["realpath", "realpathSync"]) fs[name].native = fs[name];
withAbsent(promises, "fs.promises.", `${ABSENT} watch`);
withAbsent(fs, "fs.", `${ABSENT} ${ABSENT.replace(/\w+/g, "$&Sync")}`);

module.exports = withAbsent(
  fs,
  "fs.",
  "createWriteStream openAsBlob watch watchFile unwatchFile ReadStream WriteStream Dir",
);
