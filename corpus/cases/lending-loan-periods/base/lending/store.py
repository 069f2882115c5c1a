import json
from dataclasses import asdict
from datetime import date
from pathlib import Path

from .library import Library
from .models import Entry, Loan, Tool


def load(path):
    library = Library()
    if not Path(path).exists():
        return library
    data = json.loads(Path(path).read_text(encoding="utf-8"))
    library.members = data["members"]
    for row in data["tools"]:
        library.tools[row["id"]] = Tool(row["id"], row["name"], row["daily_fee"], row["waiting"])
    for row in data["loans"]:
        days = {key: date.fromisoformat(row[key]) for key in ("start", "due", "returned") if row[key]}
        library.loans.append(Loan(row["id"], row["tool_id"], row["member_id"], **days))
    library.ledger = [Entry(**row) for row in data["ledger"]]
    return library


def save(library, path):
    data = {
        "members": library.members,
        "tools": [asdict(tool) for tool in library.tools.values()],
        "loans": [asdict(loan) for loan in library.loans],
        "ledger": [asdict(entry) for entry in library.ledger],
    }
    Path(path).write_text(json.dumps(data, indent=1, default=date.isoformat), encoding="utf-8")
