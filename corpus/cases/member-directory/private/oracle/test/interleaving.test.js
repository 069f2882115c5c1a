const assert = require("node:assert");
const test = require("node:test");

const { createMembers } = require("../src/members");

test("an overtaken query does not fill the cache", async () => {
  let row = { name: "Ada" };
  const replies = [];
  const members = createMembers({
    read() {
      const seen = row;
      if (replies.length >= 2) return Promise.resolve(seen);
      return new Promise((resolve) => replies.push(() => resolve(seen)));
    },
    async write(id, fields) {
      row = { ...row, ...fields };
    },
  });
  const before = members.find(1);
  await members.update(1, { name: "Grace" });
  const after = members.find(1);
  replies[0]();
  await before;
  replies[1]();
  await after;
  assert.strictEqual((await members.find(1)).name, "Grace");
});
