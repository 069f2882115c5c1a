// Reads a runner's options and settings. One that is not known might change a result, so it is lacking.
const { lack } = require("../lacks");

const camelCase = (name) => name.replace(/-(\w)/g, (_, letter) => letter.toUpperCase());
/** @param {string} names */
const listOf = (names) => names.trim().split(/\s+/);

/**
 * @param {string} runner @param {string[]} words
 * @param {{ switches: string, valued: string, short: Record<string, string> }} known Names in camel case.
 * @returns {{ options: Record<string, any>, others: string[] }} A valued option has a list of all its values.
 */
function readOptions(runner, words, known) {
  const [options, others, rest] = [{}, [], [...words]];
  while (rest.length > 0) {
    const word = rest.shift();
    const [, dashes, no, written, value] = word.match(/^(--?)(no-)?([^=]+)(?:=(.*))?$/s) ?? [];
    const name = dashes === "-" ? known.short[written] : written && camelCase(written);
    if (!dashes) others.push(word);
    else if (listOf(known.valued).includes(name) && !no) (options[name] ??= []).push(value ?? rest.shift());
    else if (!listOf(known.switches).includes(name)) throw lack(`${runner}'s option \`${word.split("=")[0]}\``);
    else options[name] = !no && (value ?? (/^(true|false)$/.test(rest[0]) ? rest.shift() : "true")) !== "false";
  }
  return { options, others };
}

/** @param {string} what Such as "Jest's setting". @param {object} settings @param {string} known */
function refuseUnknown(what, settings, known) {
  const names = listOf(known);
  for (const [name, value] of Object.entries(settings ?? {})) {
    const isUnset = value === undefined || value === null || (Array.isArray(value) && value.length === 0);
    if (!isUnset && !names.includes(name)) throw lack(`${what} \`${name}\``);
  }
}

module.exports = { readOptions, refuseUnknown };
