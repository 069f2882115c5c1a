// What this instance is to do.
const host = require("./host");

/**
 * @typedef {object} Task
 * @property {string} runner Which of `main.js`'s runners it is for. Each has further keys.
 * @property {string} [cwd]
 * @property {Record<string, string>} [env]
 * @property {string} [node] The version of Node that a native run would have.
 * @property {string[]} [compiled] The packages' compiled files, which only a native run has.
 */

const [[text], seed] = JSON.parse(host("start"));
/** @type {Task & Record<string, any>} */
const task = JSON.parse(text);

/** The part of a path that names its package, such as `node_modules/a/`. @param {string} path */
const packageFolder = (path) => path.match(/.*(node_modules\/(@[^/]+\/)?[^/]+\/)/)?.[1];

/** Asks for a new instance. It gets this one's folder and variables. @param {Task & Record<string, any>} next */
function addTask({ runner, ...rest }) {
  const { node, compiled = [] } = task;
  const onePerPackage = [...new Map(compiled.map((path) => [packageFolder(path), path])).values()];
  host(
    "task",
    JSON.stringify({ runner, node, compiled: onePerPackage, cwd: process.cwd(), env: process.env, ...rest }),
  );
}

module.exports = { addTask, nodeMajor: parseInt(task.node) || 20, packageFolder, seed, task };
