class Store:
    def __init__(self):
        self.contacts = []
        self.rejected = []
        self.progress = {}

    def position(self, job):
        return self.progress.get(job, 0)

    def commit(self, job, position, contacts=(), rejected=()):
        """One transaction: all of it is stored, or none."""
        self.contacts.extend(contacts)
        self.rejected.extend(rejected)
        self.progress[job] = position
