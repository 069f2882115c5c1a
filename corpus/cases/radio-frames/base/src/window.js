class Window {
  #newest = null;

  accept(counter) {
    if (this.#newest !== null) {
      const ahead = (counter - this.#newest + 0x10000) % 0x10000;
      if (ahead === 0 || ahead >= 0x8000) return false;
    }
    this.#newest = counter;
    return true;
  }
}

module.exports = { Window };
