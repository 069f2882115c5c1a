// What this instance is to do.
const host = require("./host");

/**
 * @typedef {object} Task
 * @property {string} runner Which of `main.js`'s runners it is for. Each has further keys.
 * @property {string} [cwd]
 * @property {Record<string, string>} [env]
 * @property {string} [node] The version of Node that a native run would have.
 * @property {string[]} [addons] The compiled addons that a native run would have.
 */

const [[text], seed] = JSON.parse(host("start"));
/** @type {Task & Record<string, any>} */
const task = JSON.parse(text);

/** Asks for a new instance. It gets this one's folder and variables. @param {Task & Record<string, any>} next */
function addTask({ runner, ...rest }) {
  const { node, addons } = task;
  host("task", JSON.stringify({ runner, node, addons, cwd: process.cwd(), env: process.env, ...rest }));
}

module.exports = { addTask, nodeMajor: parseInt(task.node) || 20, seed, task };
