// Reports results to the host, which takes one check at a time.
const host = require("./host");

const [[file]] = JSON.parse(host("start"));
/** The path of the check that the host has been told is running. */
let open;
/** Results that came while another check was open. */
const waiting = [];
let hasFailedLate = false;

const nameOf = (path) => `${file}::${path.join(" > ")}`;

function describeError(error) {
  const place = String(error?.stack).match(/\/tree\/([^:\n]+:\d+)/);
  const text = error instanceof Error ? String(error) : require("./inspect").inspect(error);
  return `${place ? `${place[1]}: ` : ""}${text}`.slice(0, 1000);
}

/** The result of a check that threw `error`. It has `status`, unless its code could not be loaded. */
function failure(status, error) {
  const unloadable = error?.isLoadError || (error instanceof SyntaxError && /^\s*at \/tree/.test(error.stack));
  return { status: unloadable ? "load-error" : status, message: describeError(error), lacks: error?.lacks };
}

/** Names the running check, so that the host can say where a limit was reached. */
function begin(path) {
  if (open) return;
  open = path;
  host("begin", nameOf(path));
}

function finish(result) {
  const { path, status, message, lacks } = result;
  begin(path);
  if (open !== path) return void waiting.push(result);
  if (lacks) host("lacks", lacks);
  host("finish", status, message);
  host("log", `${status} ${nameOf(path)}\n${message && `${message}\n`}`);
  open = undefined;
  waiting.splice(0).forEach(finish);
}

/** Fails the file for an error that no running test can take. Only the first is reported. */
function failLate(error) {
  if (!hasFailedLate) finish({ path: ["(outside its tests)"], ...failure("failed", error) });
  hasFailedLate = true;
}

module.exports = { begin, describeError, failLate, failure, file, finish };
