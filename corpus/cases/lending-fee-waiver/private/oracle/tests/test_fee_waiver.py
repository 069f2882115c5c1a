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


def late_loan(lib, tool="drill", days=3, start=1):
    loan = lib.lend(tool, "ada", day(start))
    lib.give_back(tool, day(start + 7 + days))
    return loan.id


@pytest.mark.parametrize(
    "days, percent, cents", [(3, 100, 105), (3, 20, 21), (3, 50, 53), (3, 1, 2), (20, 7, 49), (43, 20, 301)]
)
def test_the_share_is_rounded_up(lib, days, percent, cents):
    assert lib.waive(late_loan(lib, days=days), percent) == cents
    assert lib.balance("ada") == days * 35 - cents
    assert lib.balance("ben") == 0


@pytest.mark.parametrize("percent", [-5, 0, 101, 12.5])
def test_a_bad_percentage_changes_nothing(lib, percent):
    loan = late_loan(lib)
    refused(lib.waive, loan, percent)
    assert lib.waive(loan, 100) == 105


def test_there_must_be_a_fee(lib):
    late_loan(lib)
    refused(lib.waive, late_loan(lib, "saw", days=0), 50)
    refused(lib.waive, lib.lend("ladder", "ada", day(1)).id, 50)
    refused(lib.waive, 99, 50)


def test_one_waiver_for_each_loan(lib):
    first, second = late_loan(lib), late_loan(lib, days=4, start=20)
    lib.waive(first, 20)
    refused(lib.waive, first, 20)
    assert lib.waive(second, 50) == 70
    assert lib.balance("ada") == 154


def test_the_ledger_is_only_added_to(lib):
    lib.waive(late_loan(lib), 20)
    assert [entry.cents for entry in lib.ledger] == [105, -21]


def test_a_paid_fee_becomes_credit(lib):
    loan = late_loan(lib)
    lib.pay("ada", 105)
    assert lib.waive(loan, 40) == 42
    assert lib.balance("ada") == -42
    late_loan(lib, days=2, start=20)
    assert lib.balance("ada") == 28


@pytest.mark.parametrize("paid, shown", [(20, "$0.15"), (70, "-$0.35"), (140, "-$1.05")])
def test_a_waiver_survives_between_commands(cli, paid, shown):
    assert cli("return saw", on=12) == (0, "fee $1.40")
    cli(f"pay cy {paid}")
    assert cli("waive 1 75") == (0, "waived $1.05")
    assert cli("waive 1 10")[0] == 1
    assert cli("balance cy") == (0, shown)
