"""Regrading 10,000 attempts, against running them with an instant executor.

regrade.py EVALBOX CORPUS
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from common import measure, run

ATTEMPTS = 10_000
FINDINGS = [
    ("A boundary is handled wrongly", "An empty value skips the check, so a caller gets a result"),
    ("The error is swallowed", "A failure returns early and leaves the state half written"),
    ("The name is unclear", "It does not say what unit the number is in, which invites mistakes"),
]


def main() -> None:
    evalbox, source = sys.argv[1:]
    findings = [
        {"title": title, "detail": f"{detail} (%s).", "severity": "major", "file": "a", "line": 1}
        for title, detail in FINDINGS
    ]
    answer = json.dumps({"verdict": "changes_required", "findings": findings})
    # No two answers are alike, so that nothing can be graded once for all.
    executor = ["sh", "-c", 'read n </proc/sys/kernel/random/uuid; printf "$0" $n $n $n', answer]
    with tempfile.TemporaryDirectory() as name:
        corpus, out = Path(name, "corpus"), Path(name, "run")
        shutil.copytree(source, corpus)
        expectations = [
            path
            for path in sorted(corpus.glob("cases/*/private/expect.toml"))
            if '"changes_required"' in path.read_text()
        ][:8]
        chosen = [f"--case={path.parent.parent.name}" for path in expectations]
        runs = f"--runs={ATTEMPTS // len(chosen)}"
        ran, _ = measure([evalbox, "run", corpus, "--out", out, runs, *chosen, "--", *executor])
        for path in expectations:
            added = 'formulations = ["a further wording of this defect", '
            path.write_text(path.read_text().replace("formulations = [", added))
        regraded, peak = measure([evalbox, "regrade", out])
        report = json.loads(run([evalbox, "report", out, "--json"]))
        assert len(list(out.glob("grades/*"))) == 2 and report["attempts"]["ungraded"] == 0
        print(f"{report['attempts']['completed']} attempts ran in {ran:.1f} s")
        print(f"regraded in {regraded:.1f} s, {regraded / ran:.3f} of that; peak {peak:.0f} MiB")


if __name__ == "__main__":
    main()
