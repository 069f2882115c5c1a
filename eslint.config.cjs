const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  // Frozen fixtures are data, and are never edited.
  { ignores: ["tests/fixtures/format-*/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } },
  { files: ["tests/browser/*"], languageOptions: { globals: globals.browser } },
  { files: ["host/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
