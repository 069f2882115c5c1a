"""The synthetic findings in `tuning/`, for the grading model and the models of stance.

A file is one case: its `payload`, and `causes` with their `formulations`. Of a cause's findings,
`same` state it, `other` raise something else or nothing definite, and `denials` dismiss it.
` | ` parts a finding's title from its detail. Cases that `corpus/` has too are copied as they were
before calibration, so that calibrating the corpus does not change the grader.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from inputs import Question

KINDS = ("same", "other", "denials")


@dataclass
class Probe:
    case: str
    cause: int
    kind: str
    question: Question


def probes() -> list[Probe]:
    """Each finding, alone in a review of its case."""
    found = []
    for file in sorted(Path(__file__).with_name("tuning").glob("*.toml")):
        case = tomllib.loads(file.read_text(encoding="utf-8"))
        causes = [cause["formulations"] for cause in case["causes"]]
        for at, cause in enumerate(case["causes"]):
            for kind in KINDS:
                for text in cause[kind]:
                    title, _, detail = text.partition(" | ")
                    question = Question(causes, [(title, detail)], case["payload"])
                    found.append(Probe(file.stem, at, kind, question))
    return found
