const LEEWAY = 300;

function receiver({ mac, equal, secret, clock }, handle) {
  return async ({ headers, body }) => {
    const [seconds, digest] = headers["x-signature"].split(".");
    const expected = mac(secret, `${headers["x-delivery"]}.${seconds}.${body}`);
    if (!equal(digest, expected) || Math.abs(clock() / 1000 - seconds) > LEEWAY) return 401;
    await handle(JSON.parse(body));
    return 204;
  };
}

module.exports = { receiver };
