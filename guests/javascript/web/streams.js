// Web streams, with the properties by which Node's own code asks for a stream's state.
const { ported } = require("../node/builtins");

const streams = ported("web-streams-polyfill");

const STATES = {
  disturbed: (stream) => stream._disturbed,
  errored: (stream) => stream._state === "errored",
  readable: (stream) => stream._state === "readable",
};
for (const [name, read] of Object.entries(STATES)) {
  Object.defineProperty(streams.ReadableStream.prototype, Symbol.for(`nodejs.stream.${name}`), {
    get() {
      return read(this);
    },
  });
}

module.exports = streams;
