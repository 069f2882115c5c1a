const { Cache } = require("./cache");

function createMembers(db) {
  const cache = new Cache((id) => db.read(id));
  return {
    find: (id) => cache.get(id),
    async update(id, fields) {
      await db.write(id, fields);
      cache.invalidate(id);
    },
  };
}

module.exports = { createMembers };
