const { History } = require("./history");

const splice = (text, at, count, added) => text.slice(0, at) + added + text.slice(at + count);

class Editor {
  constructor(text = "", clock = Date.now) {
    this.text = text;
    this.clock = clock;
    this.history = new History();
  }

  replace(at, count, added) {
    const removed = this.text.slice(at, at + count);
    this.text = splice(this.text, at, count, added);
    this.history.record({ at, removed, added, time: this.clock() });
  }

  undo() {
    const edit = this.history.undo();
    if (edit) this.text = splice(this.text, edit.at, edit.added.length, edit.removed);
  }

  redo() {
    const edit = this.history.redo();
    if (edit) this.text = splice(this.text, edit.at, edit.removed.length, edit.added);
  }
}

module.exports = { Editor };
