// Runs any other program for Node, such as tape. The host reads its results from what it prints.
const { allLacks, withholdVerdict } = require("../lacks");
const { ending } = require("../node/process");
const { runNode } = require("./node-options");

/** @param {{ options: [string, string?][], words: string[] }} task */
async function start({ options, words }) {
  const { exit } = ending;
  // It is not known which test lacked something, so none has a verdict.
  ending.exit = (status) => {
    const { used, doubted } = allLacks();
    const [feature] = status === 0 ? used : [...used, ...doubted];
    if (feature) withholdVerdict(feature);
    exit(status);
  };
  await runNode(options, /** @type {any} */ (words));
}

module.exports = { start };
