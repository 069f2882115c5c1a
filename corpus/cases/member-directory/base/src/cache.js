class Cache {
  constructor(load) {
    this.load = load;
    this.values = new Map();
    this.epoch = 0;
  }

  async get(key) {
    if (this.values.has(key)) return this.values.get(key);
    const epoch = this.epoch;
    const value = await this.load(key);
    if (epoch === this.epoch) this.values.set(key, value);
    return value;
  }

  invalidate(key) {
    this.epoch += 1;
    this.values.delete(key);
  }
}

module.exports = { Cache };
