import io
from datetime import date

import pytest

from lending import LendingError, Library
from lending.cli import main


@pytest.fixture
def library():
    library = Library()
    library.add_tool("drill", "Cordless drill", 50)
    library.add_member("ada", "Ada")
    library.add_member("ben", "Ben")
    library.lend("drill", "ada", date(2024, 3, 1))
    return library


def test_each_late_day_is_charged(library):
    assert library.give_back("drill", date(2024, 3, 10)) == 100
    library.pay("ada", 30)
    assert library.balance("ada") == 70


def test_the_first_in_line_borrows_next(library):
    library.wait("drill", "ben")
    library.give_back("drill", date(2024, 3, 2))
    with pytest.raises(LendingError):
        library.lend("drill", "ada", date(2024, 3, 2))
    assert library.lend("drill", "ben", date(2024, 3, 2)).due == date(2024, 3, 9)


def test_commands_share_one_file(tmp_path):
    db, out = ["--db", str(tmp_path / "books.json")], io.StringIO()
    assert main([*db, "add-tool", "saw", "Hand saw"], out) == 0
    assert main([*db, "tools"], out) == 0
    assert out.getvalue() == "saw: available\n"
