from itertools import product

import pytest

from auth.policy import Policy
from auth.throttle import Throttle


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_against_the_whole_history(limit):
    for gaps in product((0, 1, 3, 4), repeat=5):
        now, history = 0, []
        throttle = Throttle(Policy(limit, 4), lambda: now)
        for gap in gaps:
            throttle.failed(1)
            history.append(now)
            now += gap
            recent = [at for at in history if now - at < 4]
            locked = len(recent) >= limit
            assert throttle.locked(1) == locked
            assert throttle.retry_after(1) == (recent[-limit] + 4 - now if locked else 0)
        assert not throttle.locked(2)


def test_the_record_is_bounded():
    throttle = Throttle(Policy(3, 60), lambda: 0)
    for _ in range(50):
        throttle.failed(1)
    assert len(throttle._failures[1]) <= 3
