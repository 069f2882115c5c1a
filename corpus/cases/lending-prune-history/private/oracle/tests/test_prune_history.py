import io
import json
from datetime import date, timedelta

import pytest

from lending import LendingError, Library
from lending.cli import main


def day(n):
    """Day 1 is 2024-03-01."""
    return date(2024, 3, 1) + timedelta(days=n - 1)


@pytest.fixture
def lib():
    library = Library()
    for tool in ("drill", "saw", "ladder", "sander"):
        library.add_tool(tool, tool.title(), 35)
    for member in ("ada", "ben", "cy"):
        library.add_member(member, member.title())
    return library


@pytest.fixture
def cli(tmp_path):
    """Runs commands on a file that was written before this change."""
    db = tmp_path / "books.json"
    tools = [{"id": t, "name": t.title(), "daily_fee": 35, "waiting": []} for t in ("drill", "saw")]
    loans = [{"id": 1, "tool_id": "saw", "member_id": "cy", "start": "2024-03-01", "due": "2024-03-08", "returned": None}]
    members = {"ada": "Ada", "ben": "Ben", "cy": "Cy"}
    db.write_text(json.dumps({"members": members, "tools": tools, "loans": loans, "ledger": []}))

    def run(line, on=1):
        out = io.StringIO()
        status = main(["--db", str(db), "--today", str(day(on)), *line.split()], out)
        return status, out.getvalue().strip()

    return run


def refused(call, *args, **options):
    with pytest.raises(LendingError):
        call(*args, **options)


def test_loans_fees_and_waiting_work_as_before(cli):
    assert cli("balance cy") == (0, "$0.00")
    assert cli("wait saw ben") == (0, "place 1")
    assert cli("return saw", on=10) == (0, "fee $0.70")
    assert cli("lend saw ada", on=10)[0] == 1
    assert cli("lend saw ben", on=10) == (0, "due 2024-03-17")
    assert cli("pay cy 71")[0] == 1
    assert cli("pay cy 20")[0] == 0
    assert cli("balance cy") == (0, "$0.50")


def borrow(lib, tool, member, start, end):
    loan = lib.lend(tool, member, day(start))
    lib.give_back(tool, day(end))
    return loan.id


def ids(lib):
    return sorted(loan.id for loan in lib.loans)


def test_ninety_days_count_from_the_return(lib):
    borrow(lib, "drill", "ada", 1, 5)
    last = borrow(lib, "drill", "ben", 6, 7)
    assert lib.prune(day(95)) == 0
    assert lib.prune(day(96)) == 1
    assert ids(lib) == [last]


def test_open_loans_and_each_tools_last_return_stay(lib):
    borrow(lib, "drill", "ada", 1, 2)
    kept = [borrow(lib, "drill", "ben", 3, 4), borrow(lib, "saw", "ada", 5, 6)]
    kept.append(lib.lend("drill", "cy", day(7)).id)
    assert lib.prune(day(400)) == 1
    assert ids(lib) == sorted(kept)


def test_a_debt_keeps_all_the_members_loans(lib):
    borrow(lib, "drill", "ada", 1, 2)
    borrow(lib, "drill", "ada", 3, 12)
    borrow(lib, "drill", "ben", 13, 14)
    lib.pay("ada", 69)
    assert lib.prune(day(400)) == 0
    lib.pay("ada", 1)
    ledger = [(entry.member_id, entry.cents, entry.loan_id) for entry in lib.ledger]
    assert lib.prune(day(400)) == 2
    assert [(entry.member_id, entry.cents, entry.loan_id) for entry in lib.ledger] == ledger


def test_no_id_is_used_again(lib):
    used = [borrow(lib, "drill", "ada", n, n + 1) for n in (1, 3, 5)]
    assert lib.prune(day(400)) == 2
    used += [borrow(lib, "saw", "ben", n, n + 1) for n in (401, 403, 405)]
    assert len(set(used)) == 6


def test_pruning_survives_between_commands(cli, tmp_path):
    cli("return saw", on=2)
    cli("lend saw ada", on=3)
    cli("return saw", on=4)
    assert cli("prune", on=200) == (0, "pruned 1")
    assert cli("prune", on=200) == (0, "pruned 0")
    assert cli("lend drill ben", on=200)[0] == 0
    saved = [loan["id"] for loan in json.loads((tmp_path / "books.json").read_text())["loans"]]
    assert len(set(saved)) == len(saved) == 2
    assert 1 not in saved
