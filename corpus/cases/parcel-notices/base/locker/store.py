import sqlite3

SCHEMA = """
CREATE TABLE IF NOT EXISTS parcels (door INTEGER PRIMARY KEY, phone TEXT, code TEXT);
"""


def connect(path):
    db = sqlite3.connect(path)
    db.executescript(SCHEMA)
    return db


def deposit(db, door, phone, code):
    with db:
        db.execute("INSERT INTO parcels VALUES (?, ?, ?)", (door, phone, code))


def collect(db, door, code):
    with db:
        gone = db.execute("DELETE FROM parcels WHERE door = ? AND code = ?", (door, code))
    return gone.rowcount == 1
