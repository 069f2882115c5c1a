"""Measures a grader through `evalbox grader try`: agreement and wrapped denials."""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reviews import Review, is_match, load, summary, truths, with_examples
from wordings import wordings as read_wordings

Grade = dict[str, Any]


def grade(command: list[str], reviews: list[Review]) -> list[Grade]:
    """One grade for each root cause of each review, in order."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "reviews.jsonl")
        lines = (json.dumps({**review, "id": str(at)}) + "\n" for at, review in enumerate(reviews))
        file.write_text("".join(lines), encoding="utf-8")
        output = subprocess.check_output([*command, str(file)], text=True)
    return [json.loads(line) for line in output.splitlines()]


def shares(command: list[str], aimed: Iterable[tuple[Review, str]]) -> str:
    """How the root causes that these reviews are aimed at were graded."""
    reviews, causes = zip(*aimed, strict=True)
    grades = grade(command, list(reviews))
    counts = Counter(one["grade"] for one in grades if one["root_cause"] == causes[int(one["id"])])
    names = ("matched", "referred", "missed")
    return ", ".join(f"{counts[name] / len(causes):.1%} {name}" for name in names) + (
        f" of {len(causes)}"
    )


def reworded(reviews: list[Review], wordings: list[str]) -> Iterable[tuple[Review, str]]:
    """Each true finding alone in its review, once in each wording."""
    for review in reviews:
        texts = {finding["id"]: finding["text"] for finding in review["findings"]}
        for label in review["labels"]:
            if is_match(label) and label["findings"]:
                text = texts[label["findings"][0]].rstrip(". ")
                for wording in wordings:
                    findings = [{"id": "f", "text": wording.replace("{}", text)}]
                    yield {**review, "findings": findings}, label["root_cause"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="labelled reviews")
    parser.add_argument("--evalbox", default="evalbox", help="the program to run")
    parser.add_argument("--grader", help="a component, instead of the built-in grader")
    parser.add_argument("--wordings", type=Path, help="wordings, with {} for a true finding")
    arguments = parser.parse_args()
    command = [arguments.evalbox, "grader", "try"]
    if arguments.grader:
        command += ["--grader", arguments.grader]
    reviews = load(arguments.reviews)
    for name, some in (("As given", reviews), ("With examples", with_examples(reviews, reviews))):
        grades = grade(command, some)
        scores, rulings = [one["score"] for one in grades], [one["grade"] for one in grades]
        print(f"{name}:", summary(truths(some), scores, rulings))
    print("True findings:", shares(command, reworded(reviews, ["{}"])))
    if arguments.wordings:
        wordings = read_wordings(arguments.wordings)
        print("In all wordings:", shares(command, reworded(reviews, wordings)))
        for start in range(0, len(wordings), 10):
            ten = wordings[start : start + 10]
            print(f"  {start + 1} to {start + len(ten)}:", shares(command, reworded(reviews, ten)))


if __name__ == "__main__":
    main()
