"""How long it takes to edit one file and run its module's unit tests, in two checkouts.

edit_cycle.py OLD_CHECKOUT NEW_CHECKOUT ROUNDS
"""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from common import medians

FILE = "host/base/money.rs"
ORIGINAL = "an amount of dollars"


@contextmanager
def cycle(checkout: Path) -> Iterator[Callable[[], None]]:
    """Yields a function that rewords a message, builds, and runs the module's tests."""
    file = checkout / FILE
    text = file.read_text()
    if ORIGINAL not in text:
        raise SystemExit(f"{file} no longer has the message that this benchmark edits")
    target = ["--lib"] if (checkout / "host/lib.rs").exists() else ["--bin", "evalbox"]
    edits = itertools.count()

    def edit_and_test() -> None:
        file.write_text(text.replace(ORIGINAL, f"{ORIGINAL} {next(edits)}"))
        command = ["cargo", "test", "--locked", "--quiet", *target, "base::money"]
        subprocess.run(command, cwd=checkout, check=True, capture_output=True)

    try:
        yield edit_and_test
    finally:
        file.write_text(text)


def main() -> None:
    old_checkout, new_checkout = map(Path, sys.argv[1:3])
    with cycle(old_checkout) as old, cycle(new_checkout) as new:
        seconds = medians(int(sys.argv[3]), old=old, new=new)
    ratio = seconds["new"] / seconds["old"]
    print(f"old {seconds['old']:.1f} s, new {seconds['new']:.1f} s, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
