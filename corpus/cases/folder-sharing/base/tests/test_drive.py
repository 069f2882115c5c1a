from drive.grants import READ
from drive.service import Drive


def shared():
    drive = Drive(lambda: 0)
    drive.tree.add("team", "root")
    drive.tree.add("plan", "team")
    drive.grants.give("ada", "team", READ)
    return drive


def test_access_is_inherited():
    assert shared().listing("ada", "team") == ["plan"]


def test_strangers_see_nothing():
    assert shared().listing("bob", "team") == []
