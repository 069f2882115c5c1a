"""Auditing a corpus, against hashing its files.

audit.py EVALBOX CORPUS
"""

import sys

from common import medians, run


def main() -> None:
    evalbox, corpus = sys.argv[1:]
    times = medians(
        15,
        audit=lambda: run([evalbox, "audit", corpus, "--json", "--jobs", "1"]),
        hash=lambda: run(["find", corpus, "-type", "f", "-exec", "sha256sum", "{}", "+"]),
    )
    print(f"audit {times['audit']:.3f} s; sha256sum {times['hash']:.3f} s")
    print(f"the audit takes {times['audit'] / times['hash']:.2f} x as long")


if __name__ == "__main__":
    main()
