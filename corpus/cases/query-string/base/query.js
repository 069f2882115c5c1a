function query(parameters) {
  const pairs = [];
  for (const [key, value] of Object.entries(parameters)) {
    if (value === undefined) continue;
    pairs.push(`${encodeURIComponent(key)}=${encodeURIComponent(value)}`);
  }
  return pairs.join("&");
}

module.exports = { query };
