"""Fits the grader, and measures it on projects that were left out of every fit.

It rewrites `fitted/` for each project in turn, and last for all of them, so let it finish.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import fit_remark
import fit_tone
import numpy as np
from inputs import Question, ask, program
from regression import FITTED, Flags, Floats, Strings, regress, source
from reviews import Review, alone, is_match, load, question, summary, truths, with_examples
from tuning import Probe, probes

RIDGE = 0.1
# Which way a feature may point, if not towards a match.
SIGNS = {"bias": 0, "digression": -1, "asks": -1, "rival": -1, "outlier": -1, "choices": -1}
# What a file of reviews counts for, in labels, however many it has.
FILE_SHARE = 900
# What its copies count for beside it: with further formulations, and with one root cause a review.
COPY_SHARE = 0.4
# What one synthetic finding counts for.
SYNTHETIC_SHARES = {"same": 1.2, "other": 0.7}
# The most false matches that the fit may make with further formulations, for each one without.
FALSE_MATCH_RATIO = 1.0
LEAST_CHOICES = -1.0
# As in score.rs, in log-odds.
MATCHED_FROM = 0.2
PLAIN, HELPED = "as given", "3 more formulations"

# The label, the score and the ruling.
Result = tuple[bool, float, str]


@dataclass
class Rows:
    """One row for each label that has a sample, padded to the same number of samples."""

    features: Floats
    is_sample: Flags
    # The samples that the label may rest on: for a match, those of the findings that it names.
    is_eligible: Flags
    truth: Flags
    share: Floats
    group: Strings
    file: Strings
    variant: Strings

    def log_odds(self, weights: Floats, among: Flags) -> Floats:
        return np.where(among, self.features @ weights, -np.inf)


@dataclass
class Label:
    question: Question
    cause: int
    truth: bool
    findings: list[int]
    share: float
    # The project, or the synthetic case.
    group: str
    file: str = ""
    variant: str = ""


def variants(reviews: list[Review], known: list[Review]) -> dict[str, list[Review]]:
    """The reviews as they are, and as a case's author might have set them up."""
    return {
        PLAIN: reviews,
        HELPED: with_examples(reviews, known),
        "one root cause a review": alone(reviews),
    }


def real_labels(reviews: list[Review], file: str, variant: str) -> list[Label]:
    share = FILE_SHARE / len(truths(reviews)) * (1 if variant == PLAIN else COPY_SHARE)
    found = []
    for review in reviews:
        asked = question(review)
        causes = [cause["id"] for cause in review["root_causes"]]
        findings = [finding["id"] for finding in review["findings"]]
        for label in review["labels"]:
            cause = causes.index(label["root_cause"])
            named = [findings.index(name) for name in label["findings"]]
            place = review["project"], file, variant
            found.append(Label(asked, cause, is_match(label), named, share, *place))
    return found


def synthetic_label(probe: Probe) -> Label:
    truth, share = probe.kind == "same", SYNTHETIC_SHARES[probe.kind]
    return Label(probe.question, probe.cause, truth, [0], share, probe.case)


def extract(labels: list[Label]) -> tuple[list[str], Rows]:
    questions = {id(label.question): label.question for label in labels}
    names, answers = ask("samples", questions.values())
    by_question = dict(zip(questions, answers, strict=True))
    rows = []
    for label in labels:
        samples = [one for one in by_question[id(label.question)] if one[0] == label.cause]
        if usable := [(finding, values) for _, finding, caveat, values in samples if not caveat]:
            rows.append((label, usable))
    features = np.zeros((len(rows), max(len(row[1]) for row in rows), len(names["model"])))
    is_sample, is_eligible = np.zeros((2, *features.shape[:2]), dtype=bool)
    for at, (label, usable) in enumerate(rows):
        for column, (finding, values) in enumerate(usable):
            features[at, column], is_sample[at, column] = values, True
            is_eligible[at, column] = not label.truth or finding in label.findings
    columns = ((one.truth, one.share, one.group, one.file, one.variant) for one, _ in rows)
    arrays = map(np.array, zip(*columns, strict=True))
    return names["model"], Rows(features, is_sample, is_eligible, *arrays)


def fit(names: list[str], rows: Rows, kept: Flags) -> Floats:
    """Logistic regression on each label's best sample, chosen anew as the weights move."""
    weights = np.array([float(name == "early") for name in names])
    ridge = np.array([RIDGE * (name != "bias") for name in names])
    signs = np.array([SIGNS.get(name, 1) for name in names])
    choices = names.index("choices")
    shares = rows.share * kept * rows.is_eligible.any(axis=1)
    for _ in range(4):
        best = rows.log_odds(weights, rows.is_eligible).argmax(axis=1)
        inputs = rows.features[np.arange(len(best)), best]
        weights = regress(inputs, rows.truth, shares, ridge, signs)

    def adds_false_matches(file: str) -> bool:
        is_matched = rows.log_odds(weights, rows.is_sample).max(axis=1) >= MATCHED_FROM
        false = rows.variant[is_matched & kept & ~rows.truth & (rows.file == file)].tolist()
        return bool(false.count(HELPED) > FALSE_MATCH_RATIO * false.count(PLAIN))

    # Further formulations must not buy their true matches with false ones.
    while any(map(adds_false_matches, set(rows.file))) and weights[choices] > LEAST_CHOICES:
        weights[choices] -= 0.02
    return np.asarray(np.round(weights, 3))


def graded(weights: Floats, questions: list[Question]) -> list[list[tuple[str, float, str]]]:
    """The grader's own ruling, score and reason for each root cause of each question."""
    return ask(json.dumps(weights.tolist()), questions)[1]


def results(reviews: list[Review], weights: Floats) -> list[Result]:
    grades = [one for all_ in graded(weights, list(map(question, reviews))) for one in all_]
    pairs = zip(truths(reviews), grades, strict=True)
    return [(truth, score, ruling) for truth, (ruling, score, _) in pairs]


def ruling_changes(reviews: list[Review], weights: Floats) -> list[int]:
    """How many rulings change when each finding's title ends at its first line break, after 80
    characters, or half-way."""
    questions = list(map(question, reviews))

    def rulings(end: Callable[[str], int]) -> list[str]:
        parted = [
            one._replace(findings=[split(text, end(text)) for text, _ in one.findings])
            for one in questions
        ]
        return [ruling for all_ in graded(weights, parted) for ruling, _, _ in all_]

    def split(text: str, least: int) -> tuple[str, str]:
        space = re.compile(r"\s|$").search(text, min(least, len(text)))
        end = space.start() if space else len(text)
        return text[:end], text[end:]

    whole = rulings(len)
    ends = (lambda text: len(text.partition("\n")[0]), lambda _: 80, lambda text: len(text) // 2)
    return [sum(a != b for a, b in zip(whole, rulings(end), strict=True)) for end in ends]


def report_held_out(held_out: dict[tuple[str, str], dict[str, list[Result]]]) -> None:
    for (name, variant), by_project in held_out.items():
        print(f"{name}, {variant}, leaving one project out")
        together = {"all": [one for some in by_project.values() for one in some]}
        for project, some in (by_project | together if variant == PLAIN else together).items():
            print(f"  {project}:", summary(*zip(*some, strict=True)))


def report_synthetic(names: list[str], rows: Rows, folds: int = 5) -> None:
    all_probes = probes()
    cases = sorted({probe.case for probe in all_probes})
    counts: Counter[tuple[str, str]] = Counter()
    for left_out in (cases[fold::folds] for fold in range(folds)):
        weights = fit(names, rows, ~np.isin(rows.group, left_out))
        some = [probe for probe in all_probes if probe.case in left_out]
        grades = graded(weights, [probe.question for probe in some])
        counts.update(
            (one.kind, all_[one.cause][0]) for one, all_ in zip(some, grades, strict=True)
        )
    print("Synthetic findings, leaving their cases out: matched, referred, missed")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"  {kind}:", *(counts[kind, one] for one in ("matched", "referred", "missed")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, nargs="+", help="files of labelled reviews")
    parser.add_argument("--keep-stance", action="store_true", help="fit only the grading model")
    arguments = parser.parse_args()
    files = {path.name: load(path) for path in arguments.reviews}
    known = [review for reviews in files.values() for review in reviews]
    projects = sorted({review["project"] for review in known})
    if len(projects) < 2:
        parser.error("leaving one project out needs two projects or more")
    sets = {
        (name, variant): some
        for name, reviews in files.items()
        for variant, some in variants(reviews, known).items()
    }
    labels = [one for key, some in sets.items() for one in real_labels(some, *key)]
    labels += [synthetic_label(probe) for probe in probes() if probe.kind in SYNTHETIC_SHARES]

    def prepare(reviews: list[Review]) -> tuple[list[str], Rows]:
        if not arguments.keep_stance:
            distinct = list({json.dumps(one["findings"]): one for one in reviews}.values())
            fit_remark.refit(distinct)
            fit_tone.refit(distinct)
            program.cache_clear()
        return extract(labels)

    held_out: dict[tuple[str, str], dict[str, list[Result]]] = {key: {} for key in sets}
    for project in projects:
        names, rows = prepare([review for review in known if review["project"] != project])
        weights = fit(names, rows, rows.group != project)
        for key, reviews in sets.items():
            if some := [review for review in reviews if review["project"] == project]:
                held_out[key][project] = results(some, weights)
    report_held_out(held_out)
    names, rows = prepare(known)
    report_synthetic(names, rows)
    weights = fit(names, rows, np.ones(len(rows.truth), dtype=bool))
    for name, reviews in files.items():
        changes = ruling_changes(reviews, weights)
        print(f"{name}: moving text to the detail changes {changes} of {len(truths(reviews))}")
    (FITTED / "model.rs").write_text(source("fit.py", names, weights, {}), encoding="utf-8")


if __name__ == "__main__":
    main()
