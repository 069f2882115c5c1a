// The options of `node` itself.
const files = require("../files");
const { lack } = require("../lacks");

const VALUED =
  /^(-r|--require|--import|--loader|--experimental-loader|-C|--conditions|--test-reporter|--test-concurrency|--max[-_]old[-_]space[-_]size)$/;
/** These change only what is printed, or how much a run may use. */
const HARMLESS =
  /^--(no-warnings|no-deprecation|trace-(warnings|deprecation|uncaught)|disable-warning|enable-source-maps|max[-_]old[-_]space[-_]size|test-concurrency|experimental-(modules|json-modules|require-module|detect-module))$/;

/**
 * @param {string[]} words What follows `node`.
 * @returns {{ options: [string, string?][], rest: string[] }} With the options of `NODE_OPTIONS` first.
 */
function splitNodeOptions(words) {
  const rest = [...(process.env.NODE_OPTIONS ?? "").split(" ").filter(Boolean), ...words];
  const options = [];
  while (rest[0]?.startsWith("-")) {
    const [, name, value] = rest.shift().match(/^([^=]*)(?:=(.*))?$/s);
    if (!HARMLESS.test(name)) options.push([name, value ?? (VALUED.test(name) ? rest.shift() : undefined)]);
    else if (value === undefined && VALUED.test(name)) rest.shift();
  }
  return { options: /** @type {any} */ (options), rest };
}

/** Does what the options ask, before the program starts. @param {[string, string?][]} options */
async function applyNodeOptions(options) {
  const from = `${files.place.cwd}/_`;
  const valuesOf = (...names) => options.filter(([name]) => names.includes(name)).map(([, value]) => value);
  const unknown = options.find(([name]) => !VALUED.test(name) || name === "--test-reporter");
  if (unknown) throw lack(`Node's option \`${unknown[0]}\``);
  require("../modules/formats").settings.conditions.push(...valuesOf("-C", "--conditions"));
  for (const name of valuesOf("-r", "--require")) require("../modules/commonjs").createRequire(from)(name);
  for (const name of valuesOf("--loader", "--experimental-loader")) {
    const path = require("../modules/formats").resolveAsNode(name, from, "import");
    if (!require("../modules/loaders").standInFor(path)) throw lack(`the loader ${name}`);
  }
  for (const name of valuesOf("--import")) await require("../modules/esm").importFrom(name, from);
}

/** Runs `node` with these options, and then a file and its arguments. */
async function runNode(options, [file, ...values]) {
  if (options.length > 0) await applyNodeOptions(options);
  process.argv = [process.execPath, files.normalise(file), ...values];
  await require("../modules/esm").runMain(file);
}

module.exports = { applyNodeOptions, runNode, splitNodeOptions };
