function openTab(editor, write) {
  let written = editor.history.head;
  function tick() {
    if (editor.history.head === written) return;
    write(editor.text);
    written = editor.history.head;
  }
  return { tick, close: tick };
}

module.exports = { openTab };
