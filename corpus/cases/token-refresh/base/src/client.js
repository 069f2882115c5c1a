const { Tokens } = require("./tokens");

function createClient(issue, send) {
  const tokens = new Tokens(issue);
  return async function call(request) {
    const response = await send(request, await tokens.get());
    if (response.status !== 401) return response;
    tokens.discard();
    return send(request, await tokens.get());
  };
}

module.exports = { createClient };
