// The host's files. Only `/tmp` can change, so what is learnt of any other folder is kept.
const host = require("./host");
const { doubt, lack } = require("./lacks");
const { task } = require("./task");

const ERRORS = {
  "no-entry": ["ENOENT", -2, "no such file or directory"],
  exist: ["EEXIST", -17, "file already exists"],
  "is-directory": ["EISDIR", -21, "illegal operation on a directory"],
  "not-directory": ["ENOTDIR", -20, "not a directory"],
  "not-empty": ["ENOTEMPTY", -39, "directory not empty"],
  "read-only": ["EROFS", -30, "read-only file system"],
  invalid: ["EINVAL", -22, "invalid argument"],
  loop: ["ELOOP", -40, "too many symbolic links encountered"],
};
const SYSTEM_CALLS = { text: "open", bytes: "open", write: "open", list: "scandir", remove: "unlink" };
const MAX_LINKS = 40;

const place = { cwd: task.cwd ?? "/tree" };
const listings = new Map();
const realPaths = new Map([["", "/"]]);
const isFixed = (path) => !`${path}/`.startsWith("/tmp/");

/** @param {string} path @returns {string} */
const absolute = (path) => (path.startsWith("/") ? path : `${place.cwd}/${path}`);
/** @param {string} path */
const directory = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

/** An absolute path with no `.` or `..`. @param {string} path */
function normalise(path) {
  const parts = [];
  for (const part of absolute(path).split("/")) {
    if (part === "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

/** `dir` and each folder above it, except the root. @param {string} dir */
function* upwardsFrom(dir) {
  for (; dir !== "/"; dir = directory(dir)) yield dir;
}

/** Makes a call on a file, and throws the error that Node would. */
function call(name, path, data = "") {
  const answer = host(name, absolute(path), data);
  if (answer[0] === "+") return answer.slice(1);
  const [code, errno, text] = ERRORS[answer.slice(1)] ?? ["EPERM", -1, "operation not permitted"];
  // A native run could write to its tree. An oracle with no `command` is told that it was denied.
  if (code === "EROFS" && task.env) throw lack("writing outside /tmp");
  if (/^\/(bin|dev|etc|proc|sys|usr|var)\b/.test(path)) doubt(`the system's file ${path}`);
  const syscall = SYSTEM_CALLS[name] ?? name;
  throw Object.assign(new Error(`${code}: ${text}, ${syscall} '${path}'`), { errno, code, syscall, path });
}

/** Each name in a folder, with `d` for a folder, `f` for a file or `l` for a symlink. @returns {Map<string, string>} */
function list(dir) {
  if (listings.has(dir)) return listings.get(dir);
  const entries = new Map();
  for (const entry of call("list", dir).split("/")) if (entry) entries.set(entry.slice(1), entry[0]);
  if (dir.startsWith("/") && isFixed(dir) && !dir.includes("..")) listings.set(dir, entries);
  return entries;
}

/** The kind of the last name in a path whose folder has no symlink in it. */
const kindOfReal = (path) => (path === "/" ? "d" : list(directory(path)).get(path.slice(path.lastIndexOf("/") + 1)));

function follow(path, links) {
  if (realPaths.has(path)) return realPaths.get(path);
  const slash = path.lastIndexOf("/");
  const dir = follow(path.slice(0, slash), links);
  let real = dir && kindOfReal(dir) === "d" ? (dir === "/" ? "" : dir) + path.slice(slash) : undefined;
  const found = real && kindOfReal(real);
  if (found === "l" && links < MAX_LINKS) {
    const target = call("readlink", real);
    real = follow(normalise(target.startsWith("/") ? target : `${dir}/${target}`), links + 1);
  } else if (!found || found === "l") {
    real = undefined;
  }
  if (isFixed(path)) realPaths.set(path, real);
  return real;
}

/** The path with every symlink followed, or nothing if there is no such file. @returns {string | undefined} */
const realPath = (path) => (realPaths.has(path) ? realPaths.get(path) : follow(normalise(path), 0));

/** `d`, `f` or nothing. @param {string} path */
function kind(path) {
  const real = realPath(path);
  return real && kindOfReal(real);
}

/** Every file beneath `dir`, apart from packages and git's files. @returns {string[]} */
function filesBeneath(dir) {
  return [...list(dir)].flatMap(([name, found]) => {
    if (found === "d") return name === "node_modules" || name === ".git" ? [] : filesBeneath(`${dir}/${name}`);
    return found === "f" ? [`${dir}/${name}`] : [];
  });
}

module.exports = {
  absolute,
  call,
  directory,
  filesBeneath,
  /** The first of these names that is a file in `dir`. @param {string} dir @param {string[]} names */
  firstFile: (dir, names) => names.map((name) => `${dir}/${name}`).find((path) => kind(path) === "f"),
  isFile: (path) => kind(path) === "f",
  kind,
  list,
  normalise,
  place,
  realPath,
  text: (path) => call("text", path).replace(/^\uFEFF/, ""),
  upwardsFrom,
};
