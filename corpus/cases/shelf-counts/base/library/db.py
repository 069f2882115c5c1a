import sqlite3

SCHEMA = """
CREATE TABLE IF NOT EXISTS shelves (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS tools (
    id INTEGER PRIMARY KEY,
    shelf TEXT NOT NULL REFERENCES shelves,
    borrower TEXT
);
CREATE INDEX IF NOT EXISTS tools_by_shelf ON tools (shelf, borrower);
"""


def connect(path):
    db = sqlite3.connect(path)
    db.execute("PRAGMA foreign_keys = ON")
    db.executescript(SCHEMA)
    return db
