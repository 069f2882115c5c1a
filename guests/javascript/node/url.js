// `node:url`.
const { normalise } = require("../files");
const { lack, onDemand, withAbsent } = require("../lacks");
const { ported } = require("./builtins");
const { invalidType, nodeError } = require("./errors");

/** @param {string | URL} url */
function fileURLToPath(url) {
  if (typeof url !== "string" && !url?.href) throw invalidType("path", "of type string or an instance of URL", url);
  // The parser is slow to load, and most such URLs need none.
  if (/^file:\/\/(\/(?!\.)[\w.@+-]+)+$/.test(`${url}`)) return `${url}`.slice("file://".length);
  const { protocol, pathname } = new URL(url);
  if (protocol !== "file:") throw nodeError(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  return decodeURIComponent(pathname);
}

/** @param {string} path An absolute path. */
const fileHref = (path) => `file://${encodeURI(path).replace(/[?#]/g, encodeURIComponent)}`;

const url = {
  fileURLToPath,
  pathToFileURL: (path) => new URL(fileHref(normalise(path) + (/[^/]\/$/.test(path) ? "/" : ""))),
  format(value, options) {
    if (!(value instanceof URL)) return ported("url/").format(value);
    if (options) throw lack("the options of `url.format`");
    return value.href;
  },
};
Object.defineProperty(url, "fileHref", { value: fileHref });
for (const name of ["URL", "URLSearchParams"]) onDemand(url, name, () => require("../web/url")[name]);
for (const name of ["Url", "parse", "resolve", "resolveObject"]) onDemand(url, name, () => ported("url/")[name]);

module.exports = withAbsent(url, "url.", "domainToASCII domainToUnicode urlToHttpOptions");
