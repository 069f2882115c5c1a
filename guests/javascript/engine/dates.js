// Makes dates read and print as they do in V8.
const { replaceMethod } = require("./replace");

const parse = (text) => require("./date-text").parseDate(text);

replaceMethod(Date, "parse", (_, __, [text]) => parse(`${text}`));
for (const name of ["toString", "toTimeString"]) {
  replaceMethod(Date.prototype, name, (original, self) =>
    original.call(self).replace(/\+0000$/, "$& (Coordinated Universal Time)"),
  );
}
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  construct(target, values, newTarget) {
    const isText = values.length === 1 && typeof values[0] === "string";
    return Reflect.construct(target, isText ? [parse(values[0])] : values, newTarget);
  },
});

module.exports = { UTC: Date.UTC };
