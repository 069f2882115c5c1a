import pytest

from player.clock import running_time


@pytest.mark.parametrize(
    "seconds, text", [(0, "0:00"), (59, "0:59"), (3599, "59:59"), (3600, "1:00:00"), (90061, "25:01:01")]
)
def test_running_time(seconds, text):
    assert running_time(seconds) == text


def test_minus_one_is_refused():
    with pytest.raises(ValueError):
        running_time(-1)
