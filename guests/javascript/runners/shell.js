// Reads a shell line that only prepares with `cd` and `export`, and then starts one program.
const files = require("../files");
const { lack } = require("../lacks");

const TOKEN = /[ \t]*(?:(&&|;|2>&1)|((?:[^\s'"\\;&|<>()`$#{~]|'[^']*'|"[^"\\`$]*"|\\.)+)|(\S|\n))/gy;
const QUOTED = /'([^']*)'|"([^"]*)"|\\(.)/g;

const unquote = (word) => word.replace(QUOTED, (_, single, double, escaped) => single ?? double ?? escaped);

/** The files that `sh` puts in the place of a word with `*`, `?` or `[`. */
function expand(word) {
  if (!/[*?[]/.test(word.replace(QUOTED, "")) || /^\w+=/.test(word)) return [unquote(word)];
  let paths = [""];
  for (const part of unquote(word).split("/")) {
    const fits = (name) =>
      (name[0] !== "." || part[0] === ".") && require("./globs").matches(name, [part.replaceAll("**", "*")]);
    const within = (dir) => (files.kind(dir || ".") === "d" ? [...files.list(dir || ".").keys()].filter(fits) : []);
    paths = paths.flatMap((dir) => (/[*?[]/.test(part) ? within(dir) : [part]).map((name) => `${dir}${name}/`));
  }
  const found = paths.map((path) => path.slice(0, -1)).filter(files.kind);
  return found.length > 0 ? found : [unquote(word)];
}

/** @param {string} word `NAME=value` */
function setVariable(word) {
  const [name, ...value] = word.split("=");
  process.env[name] = value.join("=");
}

/** Changes this process's folder and variables as the line does. @param {string} line @returns {string[]} The program's words. */
function follow(line) {
  const commands = [[]];
  for (const [, operator, word, other] of line.trim().matchAll(TOKEN)) {
    if (other) throw lack(`a shell, for \`${other}\` in the command`);
    if (word) commands.at(-1).push(word);
    else if (operator !== "2>&1") commands.push([]);
  }
  const last = commands.pop();
  for (const [program, ...words] of commands) {
    if (program === "cd" && words.length === 1) process.chdir(unquote(words[0]));
    else if (program === "export" && words.every((word) => word.includes("="))) words.map(unquote).forEach(setVariable);
    else throw lack("a command that runs several programs");
  }
  return last.flatMap(expand);
}

module.exports = { follow, setVariable };
