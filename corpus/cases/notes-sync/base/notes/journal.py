from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    seq: int
    note: str
    text: str | None


class Journal:
    def __init__(self):
        self.changes = []

    def write(self, note, text):
        self.changes.append(Change(len(self.changes) + 1, note, text))

    def remove(self, note):
        self.write(note, None)

    def since(self, seq):
        return self.changes[seq:]
