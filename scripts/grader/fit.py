"""Fits the overlap model's weights and the thresholds, and measures them on unseen projects."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from inputs import Question, ask
from numpy.typing import NDArray
from regression import FITTED, Flags, Floats, logistic, source
from reviews import DRAWS, Review, f1, load, summary, truths, with_examples

RIDGE = 0.1
# How much F1 may fall when referred matches count as misses.
F1_COST = 0.005
REFERRAL_BUDGET = 0.09


@dataclass
class Data:
    """One row for each root cause of each review, padded to the same number of samples."""

    names: list[str]
    features: Floats
    # As in fitting.rs, and 3 for padding.
    gravity: NDArray[np.int64]
    truth: Flags
    project: NDArray[np.str_]

    def only(self, rows: Flags) -> "Data":
        parts = (self.features[rows], self.gravity[rows], self.truth[rows], self.project[rows])
        return Data(self.names, *parts)


@dataclass
class Model:
    weights: Floats
    referred_from: float
    matched_from: float


def extract(reviews: list[Review]) -> Data:
    names, answers = ask(
        Question(
            [[cause["text"], *cause.get("examples", [])] for cause in review["root_causes"]],
            [(finding["text"], "") for finding in review["findings"]],
            [],
        )
        for review in reviews
    )
    rows = [
        [sample for sample in answer["samples"] if sample[0] == cause]
        for review, answer in zip(reviews, answers, strict=True)
        for cause in range(len(review["root_causes"]))
    ]
    features = np.zeros((len(rows), max(map(len, rows)), len(names["overlap"])))
    gravity = np.full(features.shape[:2], 3, dtype=np.int64)
    for row, samples in enumerate(rows):
        for column, sample in enumerate(samples):
            gravity[row, column], features[row, column] = sample[2:4]
    projects = [review["project"] for review in reviews for _ in review["root_causes"]]
    return Data(names["overlap"], features, gravity, np.array(truths(reviews)), np.array(projects))


def fit_weights(sets: list[tuple[Data, float]]) -> Floats:
    """Logistic regression on each root cause's best sample, chosen anew as the weights move."""
    names = sets[0][0].names
    weights = np.array([float(name == "similarity") for name in names])
    ridge = np.diag([RIDGE * (name != "bias") for name in names])
    for _ in range(30):
        slope, curve = ridge @ weights, ridge.copy()
        for data, share in sets:
            usable = data.gravity == 0
            rows = np.flatnonzero(usable.any(axis=1))
            best = np.where(usable, data.features @ weights, -np.inf).argmax(axis=1)
            inputs = data.features[rows, best[rows]]
            chance = logistic(inputs @ weights)
            slope += share * inputs.T @ (chance - data.truth[rows])
            curve += share * (inputs.T * chance * (1 - chance)) @ inputs
        weights = weights - 0.7 * np.linalg.solve(curve, slope)
    return np.asarray(np.round(weights, 3))


def scores(data: Data, weights: Floats, referred_from: float) -> Floats:
    """As score.rs does, for findings that have no location."""
    plain = logistic(data.features @ weights)

    def held_below(floor: float, ceiling: float) -> Floats:
        squeezed = floor + (plain - floor).clip(0) / (1 - floor) * (ceiling - floor) / 2
        return np.asarray(np.minimum(plain, squeezed))

    held = [plain, held_below(referred_from, 0.5), held_below(0, referred_from), 0 * plain]
    return np.asarray(np.choose(data.gravity, held).max(axis=1))


def fit_thresholds(data: Data, weights: Floats) -> tuple[float, float]:
    """Refers doubtful matches while F1 can afford it, and then doubtful misses up to the budget."""
    score = scores(data, weights, 0.25)

    def f1_from(threshold: float) -> float:
        return f1(data.truth.tolist(), (score >= threshold).tolist())

    affordable = (step / 100 for step in range(90, 55, -1))
    high = next((one for one in affordable if f1_from(one) >= f1_from(0.5) - F1_COST), 0.55)
    for step in range(5, 45):
        low = step / 100
        score = scores(data, weights, low)
        if ((score >= low) & (score < high)).mean() <= REFERRAL_BUDGET:
            break
    return low, high


def fit(plain: Data, helped: Data) -> Model:
    """One model serves with and without examples, so the two settings weigh the same."""
    weights = fit_weights([(plain, 0.5), (helped, 0.5 * len(plain.truth) / len(helped.truth))])
    return Model(weights, *fit_thresholds(plain, weights))


def held_out(data: Data, models: dict[str, Model]) -> str:
    truth: list[bool] = []
    score: list[float] = []
    grades: list[str] = []
    for project, model in models.items():
        fold = data.only(data.project == project)
        found = scores(fold, model.weights, model.referred_from)
        bands = np.digitize(found, [model.referred_from, model.matched_from])
        truth += fold.truth.tolist()
        score += found.tolist()
        grades += [("missed", "referred", "matched")[band] for band in bands]
    return summary(truth, score, grades)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="labelled reviews of two projects or more")
    parser.add_argument("--write", action="store_true", help="replace fitted/overlap.rs")
    arguments = parser.parse_args()
    reviews = load(arguments.reviews)
    plain = extract(reviews)
    projects = sorted(set(plain.project.tolist()))
    if len(projects) < 2:
        parser.error("leaving one project out needs two projects or more")
    helped = extract([one for seed in range(DRAWS) for one in with_examples(reviews, 3, seed)])
    models = {
        project: fit(plain.only(plain.project != project), helped.only(helped.project != project))
        for project in projects
    }
    print("Leaving one project out")
    print("  no examples:", held_out(plain, models))
    for project, model in models.items():
        print(f"    {project}:", held_out(plain, {project: model}))
    uncaveated = replace(plain, gravity=np.where(plain.gravity == 3, 3, 0))
    print("  no examples and no caveats:", held_out(uncaveated, models))
    print("  up to 3 examples:", held_out(helped, models))
    model = fit(plain, helped)
    thresholds = {"REFERRED_FROM": model.referred_from, "MATCHED_FROM": model.matched_from}
    fitted = source("fit.py", plain.names, model.weights, thresholds)
    if arguments.write:
        (FITTED / "overlap.rs").write_text(fitted, encoding="utf-8")
    print(f"\n{fitted}", end="")


if __name__ == "__main__":
    main()
