"""Fits the model of raw findings, on synthetic text alone."""

import argparse
import random
import re

import numpy as np
from inputs import ask
from regression import FITTED, Floats, logistic, regress, source
from tuning import Probe, probes

RIDGE = 0.25
# What each kind counts for. `other` findings were written to be hard, and are rarer in a review.
SHARES = {"same": 2.6, "literal": 0.5, "other": 1.0, "unrelated": 2.0}
# Which way a feature may point, if not towards a match.
SIGNS = {"bias": 0, "dwells on something else": -1, "asks": -1}
# What the right file adds, as in location.rs. Most raw findings cite it.
RIGHT_FILE = 0.3


def thresholds() -> list[float]:
    """The two that fit.py wrote."""
    text = (FITTED / "overlap.rs").read_text(encoding="utf-8")
    return [float(number) for number in re.findall(r"_FROM: f64 = ([\d.]+)", text)]


def unrelated(aimed: list[Probe]) -> list[Probe]:
    """Each finding beside a root cause of another case, as most findings of a review are."""
    draw = random.Random(0)
    found = []
    for probe in aimed:
        host = draw.choice([one for one in aimed if one.case != probe.case])
        payload = host.question.payload + probe.question.payload
        question = probe.question._replace(causes=host.question.causes, payload=payload)
        found.append(Probe(host.case, host.cause, "unrelated", question))
    return found


def literal(probe: Probe) -> Probe:
    """A true finding that has the formulation's own words too, which the written ones avoid."""
    title, detail = probe.question.findings[0]
    findings = [(title, f"{detail} {probe.question.causes[probe.cause][0]}.")]
    return Probe(probe.case, probe.cause, "literal", probe.question._replace(findings=findings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace fitted/raw.rs")
    arguments = parser.parse_args()
    aimed = [probe for probe in probes() if probe.kind != "denials"]
    aimed += unrelated(aimed) + [literal(probe) for probe in aimed if probe.kind == "same"]
    names, answers = ask(probe.question for probe in aimed)
    inputs = np.zeros((len(aimed), len(names["raw"])))
    # As in fitting.rs. A finding that shares nothing is missed.
    gravity = np.full(len(aimed), 2)
    recall = names["raw"].index("recall")
    for row, (probe, answer) in enumerate(zip(aimed, answers, strict=True)):
        samples = [one for one in answer["samples"] if one[0] == probe.cause]
        if samples:
            best = max(samples, key=lambda one: one[4][recall])
            gravity[row], inputs[row] = best[2], best[4]
    kinds = np.array([probe.kind for probe in aimed])
    cases = np.array([probe.case for probe in aimed])
    ridge = np.array([RIDGE * (name != "bias") for name in names["raw"]])
    signs = np.array([SIGNS.get(name, 1) for name in names["raw"]])
    shares = np.array([SHARES[kind] for kind in kinds]) * (gravity == 0)

    def fit(rows: Floats) -> Floats:
        return regress(inputs, np.isin(kinds, ["same", "literal"]), rows * shares, ridge, signs)

    bands = np.zeros(len(aimed), dtype=np.int64)
    for case in set(cases.tolist()):
        scores = logistic(inputs @ fit(1.0 * (cases != case)) + RIGHT_FILE)
        held = np.minimum(np.digitize(scores, thresholds()), 2 - gravity)
        bands[cases == case] = held[cases == case]
    print("Leaving one case out: missed, referred, matched")
    for kind in SHARES:
        print(f"  {kind}:", np.bincount(bands[kinds == kind], minlength=3))
    fitted = source("fit_raw.py", names["raw"], fit(np.ones(len(aimed))), {})
    if arguments.write:
        (FITTED / "raw.rs").write_text(fitted, encoding="utf-8")
    print(f"\n{fitted}", end="")


if __name__ == "__main__":
    main()
