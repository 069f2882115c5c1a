from podcast.episodes import load
from podcast.feed import item

ROW = {"title": "Bees", "length": "1:10:00", "bytes": 5_000_000}


def test_duration():
    assert item(load(ROW))["duration_in_seconds"] == 4200
