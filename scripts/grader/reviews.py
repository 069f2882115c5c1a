"""Labelled reviews in the format of grader-bench, and how well grades agree with them."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inputs import Question

Review = dict[str, Any]
EXAMPLES = 3
# In characters. A formulation is a sentence or two.
LONGEST_EXAMPLE = 400


def load(path: Path) -> list[Review]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]


def is_match(label: dict[str, Any]) -> bool:
    return bool(2 * label["votes_matched"] > label["votes_total"])


def truths(reviews: Sequence[Review]) -> list[bool]:
    """The majority label of each root cause of each review."""
    found = []
    for review in reviews:
        labels = {label["root_cause"]: label for label in review["labels"]}
        found += [is_match(labels[cause["id"]]) for cause in review["root_causes"]]
    return found


def question(review: Review) -> Question:
    return Question(
        [[cause["text"], *cause.get("examples", [])] for cause in review["root_causes"]],
        [(finding["text"], "") for finding in review["findings"]],
        review.get("payload", []),
    )


def reviewer(review: Review) -> str:
    """The tool's name, less that of its configuration."""
    return str(review["tool"]).partition("-")[0]


def with_examples(
    reviews: Sequence[Review], known: Sequence[Review], seed: int = 0
) -> list[Review]:
    """Gives each root cause some unanimously matched findings of other reviewers in `known`."""
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for review in known:
        texts = {finding["id"]: finding["text"] for finding in review["findings"]}
        for label in review["labels"]:
            if label["votes_matched"] == label["votes_total"] and label["findings"]:
                text = texts[label["findings"][0]]
                if len(text) <= LONGEST_EXAMPLE:
                    found[review["pr"], label["root_cause"]][text] = reviewer(review)
    draw = random.Random(seed)

    def given(review: Review, cause: dict[str, Any]) -> dict[str, Any]:
        own = {finding["text"] for finding in review["findings"]}
        pool = found[review["pr"], cause["id"]].items()
        others = [text for text, by in pool if by != reviewer(review) and text not in own]
        return {**cause, "examples": draw.sample(others, min(EXAMPLES, len(others)))}

    return [{**r, "root_causes": [given(r, c) for c in r["root_causes"]]} for r in reviews]


def alone(reviews: Sequence[Review]) -> list[Review]:
    """A review for each root cause, since most cases have only one."""
    return [
        {**review, "root_causes": [cause], "labels": [label]}
        for review in reviews
        for cause in review["root_causes"]
        for label in review["labels"]
        if label["root_cause"] == cause["id"]
    ]


def f1(truth: Sequence[bool], said: Sequence[bool]) -> float:
    both = sum(a and b for a, b in zip(truth, said, strict=True))
    return 2 * both / max(1, sum(truth) + sum(said))


def calibration_error(truth: Sequence[bool], scores: Sequence[float]) -> float:
    """The mean gap between score and frequency, over ten bins of equal width."""
    gaps = [0.0] * 10
    for is_true, score in zip(truth, scores, strict=True):
        gaps[min(9, int(score * 10))] += score - is_true
    return sum(map(abs, gaps)) / len(truth)


def summary(truth: Sequence[bool], scores: Sequence[float], grades: Sequence[str]) -> str:
    pairs = list(zip(truth, grades, strict=True))
    right = [(grade == "matched") == is_true for is_true, grade in pairs if grade != "referred"]
    return (
        f"F1 by score {f1(truth, [score >= 0.5 for score in scores]):.3f}, "
        f"by grade {f1(truth, [grade == 'matched' for grade in grades]):.3f}; "
        f"referred {1 - len(right) / len(truth):.1%}, "
        f"the rest right {sum(right) / max(1, len(right)):.1%}; "
        f"false matches {pairs.count((False, 'matched'))} of {grades.count('matched')}; "
        f"calibration error {calibration_error(truth, scores):.3f}"
    )
