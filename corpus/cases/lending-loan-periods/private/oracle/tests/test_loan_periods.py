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


@pytest.mark.parametrize("days", [1, 3, 28])
def test_the_period_sets_the_due_date(lib, days):
    lib.add_tool("mixer", "Mixer", loan_days=days)
    assert lib.lend("mixer", "ada", day(1)).due == day(1 + days)
    assert lib.lend("drill", "ada", day(1)).due == day(8)
    assert lib.give_back("mixer", day(2 + days)) == 25


@pytest.mark.parametrize("days", [-1, 0, 29])
def test_a_period_out_of_range_changes_nothing(lib, days):
    refused(lib.add_tool, "mixer", "Mixer", loan_days=days)
    refused(lib.status, "mixer")
    refused(lib.set_loan_days, "drill", days)
    assert lib.lend("drill", "ada", day(1)).due == day(8)


def test_an_open_loan_keeps_its_date(lib):
    lib.lend("drill", "ada", day(1))
    lib.set_loan_days("drill", 2)
    assert lib.give_back("drill", day(8)) == 0
    assert lib.lend("drill", "ben", day(8)).due == day(10)


@pytest.mark.parametrize("days, with_a_line", [(21, 7), (3, 3)])
def test_a_week_at_most_while_others_wait(lib, days, with_a_line):
    lib.set_loan_days("drill", days)
    lib.lend("drill", "ada", day(1))
    lib.wait("drill", "ben")
    lib.wait("drill", "cy")
    lib.give_back("drill", day(2))
    assert lib.lend("drill", "ben", day(2)).due == day(2 + with_a_line)
    lib.give_back("drill", day(3))
    assert lib.lend("drill", "cy", day(3)).due == day(3 + days)


def test_periods_survive_between_commands(cli):
    assert cli("add-tool mixer Mixer --loan-days 2")[0] == 0
    assert cli("add-tool rake Rake")[0] == 0
    assert cli("set-loan-days drill 14")[0] == 0
    assert cli("set-loan-days kiln 14")[0] == 1
    assert cli("lend mixer ada") == (0, "due 2024-03-03")
    assert cli("lend rake ada") == (0, "due 2024-03-08")
    assert cli("lend drill ben") == (0, "due 2024-03-15")
