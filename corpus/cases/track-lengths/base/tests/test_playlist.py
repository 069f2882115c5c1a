from player.playlist import summary


def test_lengths_are_added():
    assert summary([("One", 100), ("Two", 25)]) == "Total: 2:05"
