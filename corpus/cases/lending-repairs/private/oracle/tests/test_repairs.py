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


def test_a_tool_is_not_lent_until_it_is_mended(lib):
    lib.start_repair("drill", day(2))
    assert lib.status("drill") == "in repair since 2024-03-02"
    refused(lib.lend, "drill", "ada", day(3))
    lib.finish_repair("drill")
    assert lib.lend("drill", "ada", day(4)).due == day(11)


def test_steps_out_of_order_are_refused(lib):
    refused(lib.finish_repair, "drill")
    refused(lib.start_repair, "kiln", day(1))
    lib.start_repair("drill", day(1))
    refused(lib.start_repair, "drill", day(2))
    assert lib.status("drill") == "in repair since 2024-03-01"


def test_the_line_is_kept_but_closed(lib):
    lib.lend("drill", "ada", day(1))
    lib.wait("drill", "ben")
    lib.give_back("drill", day(2))
    lib.start_repair("drill", day(2))
    assert lib.status("drill") == "in repair since 2024-03-02"
    refused(lib.lend, "drill", "ben", day(3))
    refused(lib.wait, "drill", "cy")
    lib.finish_repair("drill")
    assert lib.status("drill") == "held for ben"
    assert lib.wait("drill", "cy") == 2


@pytest.mark.parametrize("on, fee", [(5, 0), (11, 105)])
def test_a_repair_closes_the_loan(lib, on, fee):
    lib.lend("drill", "ada", day(1))
    lib.start_repair("drill", day(on))
    assert lib.balance("ada") == fee
    refused(lib.give_back, "drill", day(20))
    lib.finish_repair("drill")
    assert lib.status("drill") == "available"


def test_a_repair_survives_between_commands(cli):
    assert cli("repair drill", on=4)[0] == 0
    assert "drill: in repair since 2024-03-04" in cli("tools", on=6)[1].splitlines()
    assert cli("lend drill ada", on=6)[0] == 1
    assert cli("repaired drill", on=7)[0] == 0
    assert "drill: available" in cli("tools", on=7)[1].splitlines()
