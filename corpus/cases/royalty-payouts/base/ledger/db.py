class Conflict(Exception):
    pass


class Database:
    def __init__(self, balances):
        self.balances = dict(balances)
        self.published = []

    def apply(self, reads, writes, events):
        if any(self.balances.get(account, 0) != seen for account, seen in reads.items()):
            raise Conflict
        self.balances.update(writes)
        self.published.extend(events)
