// Reads Vitest's options, and finds each project's test files.
const files = require("../../files");
const { lack, withholdVerdict } = require("../../lacks");
const { manifest } = require("../../modules/resolve");
const { builtin } = require("../../node/builtins");
const { addTask } = require("../../task");
const { matches } = require("../globs");
const { readOptions } = require("../options");
const { defaultsOf, inFolder, loadProjects } = require("./config");
const { settingsFor } = require("./settings");

const OPTIONS = {
  switches:
    "run globals coverage coverage.enabled typecheck typecheck.enabled passWithNoTests allowOnly silent color fileParallelism watch",
  valued:
    "config root dir project environment pool testNamePattern testTimeout hookTimeout retry exclude maxWorkers minWorkers bail",
  short: { c: "config", r: "root", t: "testNamePattern" },
};
/** The options that also apply to each project of a workspace. */
const FOR_EVERY_PROJECT = [
  "allowOnly",
  "testTimeout",
  "pool",
  "globals",
  "retry",
  "testNamePattern",
  "passWithNoTests",
  "bail",
];

/** The command's options as settings. */
function overrides(options, isWorkspace) {
  const names = [...FOR_EVERY_PROJECT, ...(isWorkspace ? [] : ["dir", "environment", "hookTimeout"])];
  const valueOf = (name) => [options[name]].flat().at(-1);
  const given = names.filter((name) => name in options);
  const settings = Object.fromEntries(
    given.map((name) => [name, /Timeout$|^retry$/.test(name) ? Number(valueOf(name)) : valueOf(name)]),
  );
  const enabled = options["typecheck.enabled"] ?? options.typecheck;
  return enabled || (enabled === false && !isWorkspace) ? { ...settings, typecheck: { enabled } } : settings;
}

/** The files in `dir` that a filter names, in part or whole. */
function filesNamed(filters, dir) {
  const { relative } = builtin("path");
  const isNamed = (path) => (filter) => {
    const name = relative(dir, path).toLowerCase();
    const asPath = relative(dir, filter) + (filter.endsWith("/") ? "/" : "");
    return name.includes(filter.toLowerCase()) || name.includes(asPath.toLowerCase());
  };
  const all = files.kind(dir) === "d" ? files.filesBeneath(dir) : [];
  return all.filter((path) => /\.[cm]?[jt]sx?$/.test(path) && (filters.length === 0 || filters.some(isNamed(path))));
}

/** @param {string} home Vitest's folder. @param {string[]} words */
async function plan(home, words) {
  const { options, others } = readOptions("Vitest", words, OPTIONS);
  if (/^(watch|dev|bench|related|list|typecheck|init)$/.test(others[0]) || options.watch)
    throw lack(`\`vitest ${others[0] ?? "--watch"}\``);
  const filters = others[0] === "run" ? others.slice(1) : others;
  if (filters.some((filter) => /:\d+$/.test(filter))) throw lack("choosing Vitest's tests by line");
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  const major = parseInt(manifest(home).version);
  const { main, projects, isWorkspace } = await loadProjects({
    config: options.config?.at(-1),
    root: options.root?.at(-1),
    major,
  });
  const { coverage, globalSetup } = main.test ?? {};
  if (globalSetup) throw lack("Vitest's setting `globalSetup`");
  if ((options["coverage.enabled"] ?? options.coverage ?? coverage?.enabled) && coverage?.thresholds)
    withholdVerdict("Vitest's thresholds for coverage");
  let count = 0;
  for (const { root, config, failure } of projects) {
    const test = { ...defaultsOf(major), ...config?.test, ...overrides(options, isWorkspace) };
    const name = test.name?.label ?? test.name ?? manifest(root)?.name ?? root.split("/").at(-1);
    if (options.project && !matches(name, options.project)) continue;
    const dir = inFolder(root, test.dir);
    const has = (patterns, path) =>
      matches(
        path,
        patterns.map((it) => (it.startsWith("!") ? `!${inFolder(dir, it.slice(1))}` : inFolder(dir, it))),
      );
    const exclude = [...test.exclude, ...(options.exclude ?? [])].flatMap((pattern) => [pattern, `${pattern}/**`]);
    const found = filesNamed(filters, dir).filter((path) => has(test.include, path) && !has(exclude, path));
    // A project that has none of the files does not matter, whatever it needs.
    if (found.length === 0 && !test.typecheck?.enabled) continue;
    if (failure) throw failure;
    const settings = settingsFor({ ...config, test }, root);
    for (const file of found) addTask({ runner: "vitest", home, major, file, ...settings });
    count += found.length;
  }
  if (count === 0 && !(options.passWithNoTests ?? main.test?.passWithNoTests)) throw new Error("No test files found");
}

module.exports = { plan };
