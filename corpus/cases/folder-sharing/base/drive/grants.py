NONE, READ, WRITE = range(3)


class Grants:
    def __init__(self, clock):
        self.clock = clock
        self.rows = {}

    def give(self, user, node, level, until=float("inf")):
        self.rows[user, node] = (level, until)

    def revoke(self, user, node):
        self.rows.pop((user, node), None)

    def direct(self, user, node):
        level, until = self.rows.get((user, node), (NONE, 0))
        return level if self.clock() < until else NONE
