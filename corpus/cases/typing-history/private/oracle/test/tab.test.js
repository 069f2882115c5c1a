const assert = require("node:assert");
const test = require("node:test");

const { Editor } = require("../src/editor");
const { openTab } = require("../src/tab");

test("what is typed after a save is written on close", () => {
  let disk = "";
  const editor = new Editor("", () => 0);
  const tab = openTab(editor, (text) => (disk = text));
  editor.replace(0, 0, "a");
  tab.tick();
  editor.replace(1, 0, "b");
  tab.close();
  assert.strictEqual(disk, "ab");
});
