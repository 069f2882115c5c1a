class Desk:
    def __init__(self, db):
        self.db = db

    def add(self, shelf):
        with self.db:
            self.db.execute("INSERT OR IGNORE INTO shelves VALUES (?)", (shelf,))
            tool = self.db.execute("INSERT INTO tools (shelf) VALUES (?)", (shelf,)).lastrowid
        return tool

    def set_borrower(self, tool, borrower):
        """Lend a tool, or with None take it back."""
        with self.db:
            self.db.execute("UPDATE tools SET borrower = ? WHERE id = ?", (borrower, tool))

    def overview(self):
        rows = self.db.execute("SELECT name FROM shelves ORDER BY name")
        return [{"shelf": name} for (name,) in rows]
