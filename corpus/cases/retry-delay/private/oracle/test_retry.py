import time

import pytest
from retry import retry


def test_delays_double_up_to_a_minute():
    calls = []

    def refuse():
        calls.append(time.monotonic())
        raise ConnectionError

    with pytest.raises(ConnectionError):
        retry(refuse, tries=10)
    delays = [round(later - earlier) for earlier, later in zip(calls, calls[1:])]
    assert delays == [1, 2, 4, 8, 16, 32, 60, 60, 60]
