function seal(mac, secret, id, body, now) {
  const seconds = Math.floor(now / 1000);
  return {
    "content-type": "application/json",
    "x-delivery": id,
    "x-signature": `${seconds}.${mac(secret, `${id}.${seconds}.${body}`)}`,
  };
}

module.exports = { seal };
