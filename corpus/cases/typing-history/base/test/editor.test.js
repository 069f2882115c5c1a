const assert = require("node:assert");
const test = require("node:test");

const { Editor } = require("../src/editor");

test("an edit can be undone and redone", () => {
  const editor = new Editor("cat");
  editor.replace(0, 1, "b");
  editor.undo();
  assert.strictEqual(editor.text, "cat");
  editor.redo();
  assert.strictEqual(editor.text, "bat");
});
