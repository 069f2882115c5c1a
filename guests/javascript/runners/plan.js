// Reads the oracle's command, and asks the host for an instance for each part of the run.
const files = require("../files");
const { lack, withholdVerdict } = require("../lacks");
const { manifest } = require("../modules/resolve");
const { addTask } = require("../task");
const { splitNodeOptions } = require("./node-options");
const { follow, setVariable } = require("./shell");

const LAUNCHERS = ["env", "cross-env", "npx", "--no-install", "yarn", "pnpm", "exec"];

/** The script that `npm test` runs, with the words after `--`. */
function npmTest(words) {
  const [, extra] = words.join(" ").match(/^(?:run )?test(?: -- (.*))?$/) ?? [undefined, null];
  const { scripts = {} } = manifest(files.place.cwd) ?? {};
  if (extra === null || !scripts.test || scripts.pretest || scripts.posttest) throw lack(`\`npm ${words.join(" ")}\``);
  return [...follow(scripts.test), ...(extra ? words.slice(words.indexOf("--") + 1) : [])];
}

/** The file that an installed package has for a program. The packages have no `.bin` here. @param {string} word */
function findProgram(word) {
  const name = word.replace(/^.*node_modules\/\.bin\//, "");
  const inPackage = (dir) => {
    const home = `${dir}/node_modules/${name.replace(/^_/, "")}`;
    const { bin } = manifest(home) ?? {};
    return bin && files.realPath(`${home}/${typeof bin === "string" ? bin : bin[name]}`);
  };
  const path = name.includes("/")
    ? files.realPath(name)
    : [...files.upwardsFrom(files.place.cwd)].map(inPackage).find(Boolean);
  if (!path || !/^#!.*\bnode\b/.test(files.text(path))) throw lack(`the program \`${name}\``);
  return path;
}

/** @param {string[]} words */
async function plan(words) {
  while (LAUNCHERS.includes(words[0]) || /^\w+=/.test(words[0])) {
    const word = words.shift();
    if (word.includes("=")) setVariable(word);
  }
  const [program = "", ...values] = words;
  if (program === "npm") return plan(npmTest(values));
  const { options, rest } = splitNodeOptions(program === "node" ? values : [findProgram(program), ...values]);
  if (options.some(([name]) => name === "--test")) return require("./node-test/plan").plan(options, rest);
  if (rest.length === 0) throw lack("`node` with no file");
  if (rest[0].includes("node_modules/.bin/")) rest[0] = findProgram(rest[0]);
  const path = files.realPath(rest[0]) ?? "";
  const [, home, name] =
    path.match(/^(.*\/node_modules\/(mocha|jest|jest-cli|vitest))\/(bin\/[^/]+|vitest\.mjs)$/) ?? [];
  if (name === "mocha") return addTask({ runner: "mocha", options, words: [path, ...rest.slice(1)] });
  if (!name) return addTask({ runner: "program", options, words: rest });
  if (options.length > 0) throw lack(`Node's option \`${options[0][0]}\` under ${name}`);
  return require(name === "vitest" ? "./vitest/plan" : "./jest/plan").plan(home, rest.slice(1));
}

/** @param {{ command: string | string[], env: Record<string, string> }} task */
async function start({ command, env }) {
  // Each is set again, so that a time zone is noticed.
  Object.assign(process.env, { LANG: "C.UTF-8", PATH: "/usr/bin:/bin" }, env);
  if (process.env.NODE_PATH) throw lack("`NODE_PATH`");
  try {
    await plan(typeof command === "string" ? follow(command) : command);
  } catch (error) {
    // Only a native run can tell whether the real runner would fail here too.
    console.error(error?.stack);
    withholdVerdict(error?.lacks ?? `a way to start this command: ${error?.message}`);
  }
  process.exit(0);
}

module.exports = { start };
