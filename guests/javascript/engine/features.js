// Takes away what QuickJS has and the native run's Node has not, and marks what only V8 has.
const { lack } = require("../lacks");
const { nodeMajor, task } = require("../task");

/** The first version of Node that has each. */
const SINCE = {
  21: "Object.groupBy Map.groupBy ArrayBuffer.prototype.transfer ArrayBuffer.prototype.transferToFixedLength JSON.rawJSON JSON.isRawJSON",
  22: `Array.fromAsync Promise.withResolvers Iterator Set.prototype.union Set.prototype.intersection Set.prototype.difference
    Set.prototype.symmetricDifference Set.prototype.isSubsetOf Set.prototype.isSupersetOf Set.prototype.isDisjointFrom`,
  23: "Promise.try",
  24: "RegExp.escape Error.isError Float16Array Math.f16round DisposableStack AsyncDisposableStack SuppressedError",
  25: `Uint8Array.fromBase64 Uint8Array.fromHex Uint8Array.prototype.toBase64 Uint8Array.prototype.toHex
    Uint8Array.prototype.setFromBase64 Uint8Array.prototype.setFromHex`,
  26: `Map.prototype.getOrInsert Map.prototype.getOrInsertComputed WeakMap.prototype.getOrInsert
    WeakMap.prototype.getOrInsertComputed Math.sumPrecise`,
  Infinity: "InternalError Function.prototype.fileName Function.prototype.lineNumber Function.prototype.columnNumber",
};

/** The runner needs these under every version. */
module.exports = {
  toBase64: Uint8Array.prototype["toBase64"],
  toHex: Uint8Array.prototype["toHex"],
  transfer: ArrayBuffer.prototype["transfer"],
};

function remove(path) {
  const names = path.split(".");
  const last = names.pop();
  delete names.reduce((object, name) => object[name], globalThis)[last];
}

// An oracle with no `command` stands for no one version of Node, and keeps all that the engine has.
if (task.env) {
  if (nodeMajor < 22) {
    const helpers = Object.getPrototypeOf(Object.getPrototypeOf([].values()));
    for (const name of Object.getOwnPropertyNames(helpers)) delete helpers[name];
  }
  for (const [version, paths] of Object.entries(SINCE)) {
    if (nodeMajor < Number(version)) paths.split(/\s+/).forEach(remove);
  }
}

for (const name of "$1 $2 $3 $4 $5 $6 $7 $8 $9 $_ $& input lastMatch lastParen leftContext rightContext".split(" ")) {
  const get = () => {
    throw lack(`\`RegExp.${name}\``);
  };
  Object.defineProperty(RegExp, name, { get, configurable: true });
}
