from library.db import connect
from library.desk import Desk


def test_overview_is_sorted():
    desk = Desk(connect(":memory:"))
    desk.add("saws")
    desk.add("drills")
    assert [row["shelf"] for row in desk.overview()] == ["drills", "saws"]
