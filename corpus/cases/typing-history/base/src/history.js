class History {
  constructor() {
    this.done = [];
    this.undone = [];
    this.serial = 0;
  }

  get head() {
    return this.done.at(-1)?.id ?? 0;
  }

  record(edit) {
    this.undone = [];
    this.done.push({ ...edit, id: ++this.serial });
  }

  undo() {
    const edit = this.done.pop();
    if (edit) this.undone.push(edit);
    return edit;
  }

  redo() {
    const edit = this.undone.pop();
    if (edit) this.done.push(edit);
    return edit;
  }
}

module.exports = { History };
