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


def test_three_tools_at_once(lib):
    for tool in ("drill", "saw", "ladder"):
        lib.lend(tool, "ada", day(1))
    refused(lib.lend, "sander", "ada", day(2))
    assert lib.status("sander") == "available"
    lib.give_back("saw", day(2))
    assert lib.lend("sander", "ada", day(2)).due == day(9)
    assert lib.lend("saw", "ben", day(2)).due == day(9)


def test_an_overdue_tool_blocks_but_a_debt_does_not(lib):
    lib.lend("drill", "ada", day(1))
    lib.lend("saw", "ada", day(8))
    refused(lib.lend, "ladder", "ada", day(9))
    lib.lend("sander", "ben", day(9))
    assert lib.give_back("drill", day(10)) == 70
    assert lib.lend("ladder", "ada", day(10)).due == day(17)


def test_not_the_same_tool_on_the_day_of_its_return(lib):
    lib.lend("drill", "ada", day(1))
    lib.give_back("drill", day(5))
    refused(lib.lend, "drill", "ada", day(5))
    assert lib.lend("drill", "ada", day(6)).due == day(13)


def test_being_turned_away_costs_no_place_in_line(lib):
    lib.lend("sander", "ben", day(1))
    for tool in ("drill", "saw", "ladder"):
        lib.lend(tool, "ada", day(1))
    assert lib.wait("sander", "ada") == 1
    lib.give_back("sander", day(2))
    refused(lib.lend, "sander", "ada", day(2))
    assert lib.status("sander") == "held for ada"


def test_the_command_turns_people_away(cli):
    status, said = cli("lend drill cy", on=9)
    assert status == 1 and said.startswith("error: ")
    assert cli("lend drill ada", on=9) == (0, "due 2024-03-16")
