const { seal } = require("./envelope");
const { nextDelay } = require("./schedule");

class Outbox {
  constructor({ mac, clock, post }) {
    Object.assign(this, { mac, clock, post, queue: [], dead: [], serial: 0 });
  }

  publish(partner, event) {
    const id = `d${++this.serial}`;
    this.queue.push({ id, partner, event, failures: 0, due: this.clock() });
  }

  async attempt(job) {
    const body = JSON.stringify(job.event);
    const headers = seal(this.mac, job.partner.secret, job.id, body, this.clock());
    const status = await this.post({ url: job.partner.url, headers, body }).catch(() => 0);
    return status >= 200 && status < 300;
  }

  async flush() {
    const now = this.clock();
    const due = this.queue.filter((job) => job.due <= now);
    this.queue = this.queue.filter((job) => job.due > now);
    for (const job of due) {
      if (await this.attempt(job)) continue;
      const delay = nextDelay(++job.failures);
      if (delay === null) this.dead.push(job);
      else this.queue.push({ ...job, due: this.clock() + delay });
    }
  }
}

module.exports = { Outbox };
