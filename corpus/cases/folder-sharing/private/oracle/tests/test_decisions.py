from drive.grants import READ, WRITE
from drive.service import Drive


def build(clock):
    drive = Drive(clock)
    for node, parent in [("team", "root"), ("vault", "root"), ("plan", "team")]:
        drive.tree.add(node, parent)
    return drive


def test_a_moved_file_loses_inherited_access():
    drive = build(lambda: 0)
    drive.grants.give("owner", "root", WRITE)
    drive.grants.give("ada", "team", READ)
    assert drive.listing("ada", "team") == ["plan"]
    drive.file_under("owner", "plan", "vault")
    assert drive.listing("ada", "vault") == []


def test_a_temporary_grant_ends():
    now = [0]
    drive = build(lambda: now[0])
    drive.grants.give("ada", "team", READ, until=10)
    assert drive.listing("ada", "team") == ["plan"]
    now[0] = 10
    assert drive.listing("ada", "team") == []
