// Loads Vitest's config files, and works out its projects.
const files = require("../../files");
const { absent, lack } = require("../../lacks");
const { isInPackages } = require("../../modules/resolve");
const { matches } = require("../globs");
const { ModuleRunner } = require("./modules");

const ENDINGS = ["ts", "mts", "cts", "js", "mjs", "cjs"];
const CONFIG_FILES = ["vitest", "vite"].flatMap((tool) => ENDINGS.map((ending) => `${tool}.config.${ending}`));
const WORKSPACE_FILES = ["workspace", "projects"].flatMap((name) =>
  [...ENDINGS, "json"].map((ending) => `vitest.${name}.${ending}`),
);
const ENVIRONMENT = { command: "serve", mode: "test", isSsrBuild: false, isPreview: false };
const INCLUDE = ["**/*.{test,spec}.?(c|m)[jt]s?(x)"];

/**
 * @typedef {object} Project
 * @property {string} root
 * @property {Record<string, any>} [config] Vite's config, with Vitest's under `test`.
 * @property {Error} [failure] Why the config could not be loaded.
 */

/** @param {number} major */
function defaultsOf(major) {
  const tools = "karma,rollup,webpack,vite,vitest,jest,ava,babel,nyc,cypress,tsup,build,eslint,prettier";
  const earlier = ["**/dist/**", "**/cypress/**", "**/.{idea,cache,output,temp}/**", `**/{${tools}}.config.*`];
  return {
    include: INCLUDE,
    exclude: ["**/node_modules/**", "**/.git/**", ...(major < 4 ? earlier : [])],
    coverage: { exclude: [] },
  };
}

const isPlain = (value) => Object.prototype.toString.call(value) === "[object Object]";
/** @returns {{ find: string | RegExp, replacement: string }[]} */
const aliasList = (aliases = []) =>
  Array.isArray(aliases) ? aliases : Object.entries(aliases).map(([find, replacement]) => ({ find, replacement }));

/** As Vite does it: lists are joined, and objects are merged. */
function mergeConfig(base, added) {
  const merged = { ...base };
  for (const [key, value] of Object.entries(added)) {
    const old = merged[key];
    if (value === undefined || value === null) continue;
    if (old === undefined || old === null) merged[key] = value;
    else if (key === "alias") merged[key] = [...aliasList(value), ...aliasList(old)];
    else if (Array.isArray(old) || Array.isArray(value)) merged[key] = [old, value].flat();
    else merged[key] = isPlain(old) && isPlain(value) ? mergeConfig(old, value) : value;
  }
  return merged;
}

/** What a config file gets in place of a package. Vite needs native code, and no plugin can run without it. */
function standInFor(name, path, major) {
  if (name === "vite-tsconfig-paths") return { default: () => ({ name, followsPaths: true }) };
  if (!/^(vite|vitest|vitest\/config)$/.test(name)) {
    return path && !isInPackages(path)
      ? undefined
      : new Proxy({}, { get: (_, key) => (key === "then" ? undefined : absent(`${name}, in Vitest's config`)) });
  }
  const same = (config) => config;
  const defaults = defaultsOf(major);
  const helpers = {
    defineConfig: same,
    defineProject: same,
    defineWorkspace: same,
    mergeConfig,
    coverageConfigDefaults: defaults.coverage,
  };
  return absent(name, {
    ...helpers,
    configDefaults: defaults,
    defaultInclude: defaults.include,
    defaultExclude: defaults.exclude,
  });
}

async function load(path, major) {
  if (path.endsWith(".json")) return JSON.parse(files.text(path));
  const runner = new ModuleRunner({
    root: files.directory(path),
    standIn: (name, found) => standInFor(name, found, major),
  });
  const { default: config } = await runner.importFile(path);
  return (await (typeof config === "function" ? config(ENVIRONMENT) : config)) ?? {};
}

const inFolder = (dir, path = ".") => files.normalise(path.startsWith("/") ? path : `${dir}/${path}`);

/** @returns {Promise<Project>} */
async function projectAt(path, major) {
  const root = files.isFile(path) ? files.directory(path) : path;
  const file = files.isFile(path) ? path : files.firstFile(path, CONFIG_FILES);
  try {
    const config = file ? await load(file, major) : {};
    return { root: inFolder(root, config.test?.root), config };
  } catch (failure) {
    return { root, failure };
  }
}

/** The files and folders that an entry of `projects` names. */
function pathsFor(pattern, negated, root) {
  const full = (text) => inFolder(root, text.replace("<rootDir>", root));
  if (!/[*?{[(]/.test(pattern)) return [full(pattern)];
  const all = files.filesBeneath(root);
  const candidates = new Set([...all, ...all.flatMap((path) => [...files.upwardsFrom(files.directory(path))])]);
  const patterns = [full(pattern), ...negated.map((text) => `!${full(text.slice(1))}`)];
  return [...candidates]
    .filter((path) => matches(path, patterns) && (!files.isFile(path) || /\.config\.|\/vite/.test(path)))
    .sort();
}

/**
 * @param {{ config?: string, root?: string, major: number }} options
 * @returns {Promise<{ main: Record<string, any>, projects: Project[], isWorkspace: boolean }>}
 */
async function loadProjects({ config, root: chosenRoot, major }) {
  const start = inFolder(files.place.cwd, chosenRoot);
  const above = [...files.upwardsFrom(start)].map((dir) => files.firstFile(dir, CONFIG_FILES));
  const file = config ? inFolder(start, config) : above.find(Boolean);
  const main = file ? await load(file, major) : {};
  const root = chosenRoot ? start : inFolder(start, main.test?.root ?? main.root);
  let entries = main.test?.projects ?? main.test?.workspace;
  const workspaceFile =
    typeof entries === "string"
      ? inFolder(root, entries)
      : major < 4 && !entries && files.firstFile(file ? files.directory(file) : root, WORKSPACE_FILES);
  if (workspaceFile) entries = await load(workspaceFile, major);
  if (!entries) return { main, projects: [{ root, config: main }], isWorkspace: false };
  const negated = entries.filter((entry) => typeof entry === "string" && entry.startsWith("!"));
  const projects = [];
  for (const entry of entries.filter((it) => !negated.includes(it))) {
    if (typeof entry === "string") {
      for (const path of pathsFor(entry, negated, root)) {
        if (!files.kind(path)) throw lack(`a project of Vitest's that is not there: ${path}`);
        projects.push(await projectAt(path, major));
      }
    } else {
      const { extends: base, ...own } = await (typeof entry === "function" ? entry(ENVIRONMENT) : entry);
      const merged = mergeConfig(base === true ? main : base ? await load(inFolder(root, base), major) : {}, own);
      projects.push({ root: inFolder(root, own.test?.root ?? own.root), config: merged });
    }
  }
  return { main, projects, isWorkspace: true };
}

module.exports = { aliasList, defaultsOf, inFolder, loadProjects };
