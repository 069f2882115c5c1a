const MINUTE = 60_000;
const ATTEMPTS = 7;

function nextDelay(failures) {
  return failures < ATTEMPTS ? MINUTE * 2 ** (failures - 1) : null;
}

module.exports = { nextDelay };
