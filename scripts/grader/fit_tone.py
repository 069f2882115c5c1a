"""Fits the model that tells an argued denial from a finding by its tone."""

import argparse
from pathlib import Path

import numpy as np
from inputs import Question, ask
from regression import FITTED, regress, source
from reviews import load
from tuning import probes

RIDGE = 0.6
# What a real finding counts for. There are many, and none is a denial.
REAL_SHARE = 0.4
# What a denial or a true raw finding counts for. They are few, and are what must be told apart.
KEY_SHARE = 2.5
# In log-odds.
THRESHOLDS = {"DOUBTED_FROM": 0.4, "DENIED_FROM": 3.0}


def sign(name: str) -> float:
    """Which way a feature may point. So few texts could otherwise teach a quirk."""
    if name in ("bias", "argued"):
        return 0
    return -1 if name.startswith(("remedy", "complaint", "request", "blame", "affirmation")) else 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="real reviews; their labels are not read")
    parser.add_argument("--write", action="store_true", help="replace fitted/tone.rs")
    arguments = parser.parse_args()
    all_probes = probes()
    rows = [(one.question, one.kind, one.case) for one in all_probes]
    real = [
        (finding["text"], review["project"])
        for review in load(arguments.reviews)
        for finding in review["findings"]
    ]
    rows += [(Question([], [(text, "")], []), "real", project) for text, project in real]
    questions, *columns = zip(*rows, strict=True)
    kinds, groups = map(np.array, columns)
    truth = kinds == "denials"
    by_kind = {
        "denials": KEY_SHARE,
        "same": KEY_SHARE,
        "real": REAL_SHARE,
    }
    shares = np.array([by_kind.get(kind, 1.0) for kind in kinds])
    names, answers = ask(questions)
    inputs = np.array([answer["tones"][0] for answer in answers])
    ridge = np.array([RIDGE if "," in name else RIDGE / 10 for name in names["tone"]])
    signs = np.array([sign(name) for name in names["tone"]])
    doubted = np.zeros(len(truth), dtype=bool)
    for group in set(groups.tolist()):
        rest = groups != group
        weights = regress(inputs[rest], truth[rest], shares[rest], ridge, signs)
        doubted[~rest] = inputs[~rest] @ weights >= THRESHOLDS["DOUBTED_FROM"]
    print("Doubted or denied, leaving out one case or one project")
    for kind in sorted(set(kinds.tolist())):
        print(f"  {kind}: {doubted[kinds == kind].mean():.1%} of {(kinds == kind).sum()}")
    weights = regress(inputs, truth, shares, ridge, signs)
    fitted = source("fit_tone.py", names["tone"], weights, THRESHOLDS)
    if arguments.write:
        (FITTED / "tone.rs").write_text(fitted, encoding="utf-8")
    print(f"\n{fitted}", end="")


if __name__ == "__main__":
    main()
