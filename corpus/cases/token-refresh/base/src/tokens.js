// `issue` returns a new token, or a promise of one: a non-empty string that it
// has never given before. A token is good until the API answers 401 to it.
class Tokens {
  #issue;
  #token = null;

  constructor(issue) {
    this.#issue = issue;
  }

  async get() {
    if (this.#token === null) this.#token = await this.#issue();
    return this.#token;
  }

  discard() {
    this.#token = null;
  }
}

module.exports = { Tokens };
