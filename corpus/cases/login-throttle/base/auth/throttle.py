import time


class Throttle:
    """Counts failures for known account ids. Used from the event loop only."""

    def __init__(self, policy, monotonic=time.monotonic):
        self._policy = policy
        self._now = monotonic
        self._failures = {}

    def _recent(self, account):
        now = self._now()
        times = self._failures.get(account, [])
        return [at for at in times if now - at < self._policy.window]

    def failed(self, account):
        self._failures[account] = self._recent(account) + [self._now()]

    def succeeded(self, account):
        self._failures.pop(account, None)

    def retry_after(self, account):
        """Seconds until the account is unlocked, or 0."""
        recent = self._recent(account)
        if len(recent) < self._policy.limit:
            return 0
        return recent[-self._policy.limit] + self._policy.window - self._now()

    def locked(self, account):
        return len(self._recent(account)) >= self._policy.limit
