class Session:
    def __init__(self, db):
        self.db = db
        self.reads = {}
        self.writes = {}
        self.events = []

    def balance(self, account):
        seen = self.reads.setdefault(account, self.db.balances.get(account, 0))
        return self.writes.get(account, seen)

    def add(self, account, cents):
        self.writes[account] = self.balance(account) + cents

    def emit(self, *event):
        self.events.append(event)

    def commit(self):
        self.db.apply(self.reads, self.writes, self.events)
