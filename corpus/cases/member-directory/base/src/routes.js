function routes(members) {
  return {
    async show({ id }) {
      const member = await members.find(id);
      return member ? { status: 200, body: member } : { status: 404 };
    },
    async edit({ id, body }) {
      await members.update(id, body);
      return { status: 200, body: await members.find(id) };
    },
  };
}

module.exports = { routes };
