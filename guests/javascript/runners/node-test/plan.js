// Finds the files that `node --test` runs.
const files = require("../../files");
const { lack } = require("../../lacks");
const { addTask, nodeMajor } = require("../../task");
const { matches } = require("../globs");

const NAMED_AS_TEST = /\/(test|test-[^/]+|[^/]+[._-]test)\.[cm]?js$/;

function testsIn(dir) {
  const isInTestFolder = (path) => path.slice(dir.lastIndexOf("/")).includes("/test/");
  return files
    .filesBeneath(dir)
    .filter((path) => NAMED_AS_TEST.test(path) || (/\.[cm]?js$/.test(path) && isInTestFolder(path)));
}

function filesFor(word) {
  const path = files.normalise(word);
  if (files.isFile(path)) return [path];
  // Later versions take patterns, and no folders.
  if (nodeMajor <= 20 && files.kind(path)) return testsIn(path);
  const found = nodeMajor > 20 ? files.filesBeneath(files.place.cwd).filter((file) => matches(file, [path])) : [];
  if (found.length === 0) throw new Error(`Could not find '${path}'`);
  return found;
}

/** @param {[string, string?][]} all Node's options. @param {string[]} words */
function plan(all, words) {
  const options = all.filter(([name, value]) => name !== "--test" && !(name === "--test-reporter" && value === "tap"));
  const late = words.find((word) => word.startsWith("-"));
  if (late) throw lack(`Node's option \`${late}\` after a file`);
  const found = words.length > 0 ? words.flatMap(filesFor) : testsIn(files.place.cwd);
  for (const path of [...new Set(found)].sort())
    addTask({ runner: "file", file: path.slice("/tree/".length), options });
}

module.exports = { plan };
