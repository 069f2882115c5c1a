// Asks the project's own Babel what it would do to a file. The host then does the same, since Babel
// itself would take minutes here.
const files = require("../files");
const { lack, openScope } = require("../lacks");
const { createRequire } = require("../modules/commonjs");
const { packageOf } = require("../modules/resolve");

const CONFIG = /^(\.babelrc(\.\w+)?|babel\.config\.\w+)$/;
/** These only let newer syntax run on an older engine, or add what no test can see. */
const HARMLESS =
  /^(syntax-|bugfix[-/]|internal:|preset-env\/|regenerator-transform|inject-polyfills|(transform|proposal)-(?!(flow|decorators|pipeline|do-|function-bind|export-default|partial|throw|record|remove|inline|define|imports|rename|modules-(amd|umd|systemjs))))/;
const LOOSE_WITH_EFFECT = /-(spread|for-of|destructuring|template-literals)$/;

/**
 * @typedef {object} BabelPlan
 * @property {boolean} [compilesModules] Whether ES modules become CommonJS.
 * @property {object} [typescript]
 * @property {object} [jsx]
 */

/** What Babel itself finds to differ from Node, such as files' times, has no bearing on the tests. */
function askBabel(options) {
  const scope = openScope();
  try {
    const { loadOptions, loadOptionsSync = loadOptions } = createRequire(`${options.cwd}/_`)("@babel/core");
    return loadOptionsSync(options);
  } finally {
    scope.close();
  }
}

/** @param {string} path @param {string} root @param {object} [settings] Babel's own options. @returns {BabelPlan} */
function babelPlan(path, root, settings = {}) {
  const own = packageOf(path);
  const hasConfig = (dir) => dir && [...files.list(dir).keys()].some((name) => CONFIG.test(name));
  if (![root, own.dir].some(hasConfig) && !own.manifest.babel && Object.keys(settings).length === 0) return {};
  const caller = { name: "babel-jest", supportsStaticESM: false, supportsDynamicImport: false };
  const { plugins = [], assumptions } = askBabel({ cwd: root, filename: path, caller, ...settings }) ?? {};
  if (assumptions?.iterableIsArray) throw lack("Babel's assumption `iterableIsArray`");
  const plan = {};
  let assignsFields = Boolean(assumptions?.setPublicClassFields);
  for (const { key, options, visitor } of plugins) {
    if (!HARMLESS.test(key) && Object.keys(visitor).length > 0) throw lack(`the Babel plugin ${key}`);
    if (options.loose && LOOSE_WITH_EFFECT.test(key)) throw lack(`the loose mode of Babel's ${key}`);
    assignsFields ||= key.endsWith("-class-properties") && Boolean(options.loose);
    if (key === "transform-modules-commonjs") plan.compilesModules = true;
    if (key === "transform-typescript") {
      plan.typescript = {
        keepsImports: Boolean(options.onlyRemoveTypeImports),
        dropsEmptyFields: !options.allowDeclareFields,
      };
    }
    if (/^transform-react-jsx(\/development)?$/.test(key)) {
      const importSource = options.runtime === "automatic" ? (options.importSource ?? "react") : undefined;
      plan.jsx = { importSource, factory: options.pragma, fragment: options.pragmaFrag };
    }
  }
  if (plan.typescript) plan.typescript.assignsFields = assignsFields;
  return plan;
}

/** What `compile` needs for a file. @param {string} path @param {BabelPlan} plan */
function babelOptions(path, { typescript, jsx }) {
  return { typescript, jsx: /\.[cm]?ts$/.test(path) ? undefined : jsx };
}

module.exports = { babelOptions, babelPlan };
