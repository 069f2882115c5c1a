const { Window } = require("./window");

// `store` keys readings by counter, and takes them in any order.
function createReceiver(store) {
  const window = new Window();
  return (bytes) => {
    if (bytes.length !== 4) return;
    const counter = (bytes[0] << 8) | bytes[1];
    if (window.accept(counter)) store(counter, ((bytes[2] << 24) >> 16) | bytes[3]);
  };
}

module.exports = { createReceiver };
