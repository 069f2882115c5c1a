"""Fits the model that tells an argued denial from a finding by its tone.

`fit.py` calls `refit`. As a script, this validates the model alone.
"""

import argparse
from pathlib import Path

import numpy as np
from inputs import ask
from regression import FITTED, Floats, Strings, regress, source
from reviews import Review, load, question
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


def extract(reviews: list[Review]) -> tuple[list[str], Floats, Strings, Strings]:
    """The features' names, and each finding's features, kind, and case or project."""
    rows = [(one.question, one.kind, one.case) for one in probes()]
    for review in reviews:
        asked = question(review)
        rows += [
            (asked._replace(findings=[finding]), "real", review["project"])
            for finding in asked.findings
        ]
    questions, kinds, groups = zip(*rows, strict=True)
    names, answers = ask("tones", questions)
    inputs = np.array([answer[0] for answer in answers])
    return names["tone"], inputs, np.array(kinds), np.array(groups)


def fit(names: list[str], inputs: Floats, kinds: Strings) -> Floats:
    by_kind = {"denials": KEY_SHARE, "same": KEY_SHARE, "real": REAL_SHARE}
    shares = np.array([by_kind.get(kind, 1.0) for kind in kinds])
    ridge = np.array([RIDGE if "," in name else RIDGE / 10 for name in names])
    signs = np.array([sign(name) for name in names])
    return regress(inputs, kinds == "denials", shares, ridge, signs)


def refit(reviews: list[Review]) -> None:
    """Replaces `fitted/tone.rs`."""
    names, inputs, kinds, _ = extract(reviews)
    fitted = source("fit_tone.py", names, fit(names, inputs, kinds), THRESHOLDS)
    (FITTED / "tone.rs").write_text(fitted, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, nargs="+", help="real reviews; no label is read")
    reviews = [review for path in parser.parse_args().reviews for review in load(path)]
    names, inputs, kinds, groups = extract(reviews)
    doubted = np.zeros(len(kinds), dtype=bool)
    for group in set(groups.tolist()):
        rest = groups != group
        weights = fit(names, inputs[rest], kinds[rest])
        doubted[~rest] = inputs[~rest] @ weights >= THRESHOLDS["DOUBTED_FROM"]
    print("Doubted or denied, leaving out one case or one project")
    for kind in sorted(set(kinds.tolist())):
        print(f"  {kind}: {doubted[kinds == kind].mean():.1%} of {(kinds == kind).sum()}")


if __name__ == "__main__":
    main()
