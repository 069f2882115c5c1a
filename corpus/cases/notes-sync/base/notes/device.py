class Device:
    def __init__(self, fetch):
        self.fetch = fetch
        self.notes = {}
        self.seen = 0

    def apply(self, change):
        if change.text is None:
            self.notes.pop(change.note, None)
        else:
            self.notes[change.note] = change.text
        self.seen = max(self.seen, change.seq)

    def pull(self):
        while True:
            page = self.fetch(self.seen)
            for change in page.changes:
                self.apply(change)
            if not page.more:
                return
