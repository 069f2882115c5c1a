import time
from collections.abc import Callable


def retry(action: Callable[[], str], tries: int) -> str:
    for attempt in range(tries - 1):
        try:
            return action()
        except ConnectionError:
            time.sleep(2**attempt)
    return action()
