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


def test_a_week_is_added_to_the_due_date(lib):
    lib.lend("drill", "ada", day(1))
    assert lib.renew("drill", day(3)).due == day(15)
    assert lib.give_back("drill", day(16)) == 35


def test_only_an_open_loan_is_renewed(lib):
    refused(lib.renew, "drill", day(1))
    refused(lib.renew, "kiln", day(1))


def test_twice_for_each_loan(lib):
    for start in (1, 30):
        lib.lend("drill", "ada", day(start))
        lib.renew("drill", day(start))
        lib.renew("drill", day(start))
        refused(lib.renew, "drill", day(start))
        assert lib.give_back("drill", day(start + 22)) == 35


def test_not_while_someone_waits(lib):
    lib.lend("drill", "ada", day(1))
    lib.wait("drill", "ben")
    refused(lib.renew, "drill", day(2))
    assert lib.status("drill") == "lent to ada until 2024-03-08"


def test_on_the_due_date_but_not_after(lib):
    lib.lend("drill", "ada", day(1))
    lib.lend("saw", "ben", day(1))
    assert lib.renew("drill", day(8)).due == day(15)
    refused(lib.renew, "saw", day(9))


def test_the_count_survives_between_commands(cli):
    assert cli("renew saw", on=2) == (0, "due 2024-03-15")
    assert cli("renew saw", on=3) == (0, "due 2024-03-22")
    assert cli("renew saw", on=4)[0] == 1
