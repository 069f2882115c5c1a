// Tells the host when code asks for a part of Node that is not here.
const host = require("./host");

function lack(feature) {
  host("lacks", feature);
  return Object.assign(new Error(`${feature} is not supported in the javascript runtime`), { lacks: feature });
}

/** Gives `object` these names as functions that cannot be called, so that importing one works. */
function withAbsent(object, prefix, names) {
  for (const name of names.split(" ")) {
    object[name] = function () {
      throw lack(`\`${prefix}${name}\``);
    };
  }
  return object;
}

/** Notes a use of any other name, such as one that a later Node has. */
function guarded(object, prefix) {
  const asked = ["then", "default", "__esModule", "toJSON"];
  return new Proxy(object, {
    get(target, name) {
      if (typeof name === "string" && !(name in target) && !asked.includes(name)) {
        lack(`\`${prefix}${name}\``);
      }
      return target[name];
    },
  });
}

module.exports = { lack, withAbsent, guarded };
