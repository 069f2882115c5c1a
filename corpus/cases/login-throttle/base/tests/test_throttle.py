from auth.policy import Policy
from auth.throttle import Throttle


def test_locks_and_resets():
    throttle = Throttle(Policy(limit=2), lambda: 10)
    throttle.failed(7)
    assert not throttle.locked(7)
    throttle.failed(7)
    assert throttle.retry_after(7) == 900
    throttle.succeeded(7)
    assert not throttle.locked(7)
