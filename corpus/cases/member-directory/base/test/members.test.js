const assert = require("node:assert");
const test = require("node:test");

const { createMembers } = require("../src/members");

function database() {
  const rows = { 1: { name: "Ada" } };
  return {
    reads: 0,
    async read(id) {
      this.reads += 1;
      return { ...rows[id] };
    },
    async write(id, fields) {
      Object.assign(rows[id], fields);
    },
  };
}

test("an update is seen", async () => {
  const members = createMembers(database());
  const early = members.find(1);
  await members.update(1, { name: "Grace" });
  await early;
  assert.strictEqual((await members.find(1)).name, "Grace");
});
