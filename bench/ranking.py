"""How well a ranking of stored reviews agrees with the ranking that their labels give.

Usage: ranking.py EVALBOX REVIEWS.jsonl [SOURCE]

REVIEWS has labelled reviews in the form that `evalbox import martian` reads. The corpus is
imported from SOURCE, which is REVIEWS unless another file or folder has the diffs.
"""

import json
import math
import statistics
import sys
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import Any

from common import run

Review = dict[str, Any]


def answer(review: Review) -> str:
    """One line for `run --answers`. The labels are left out, and the reviews have no severities."""
    findings = [{"title": each["text"], "severity": "major"} for each in review["findings"]]
    verdict = "changes_required" if findings else "clean"
    case = review["id"].partition("/")[0]
    return json.dumps({"case": case, "answer": {"verdict": verdict, "findings": findings}})


def labelled_recall(reviews: list[Review]) -> float:
    """By the majority of the votes, with each pull request weighing the same, as in `compare`."""
    return statistics.fmean(
        statistics.fmean(2 * each["votes_matched"] > each["votes_total"] for each in r["labels"])
        for r in reviews
    )


def sign(difference: float) -> int:
    return (difference > 1e-9) - (difference < -1e-9)


def kendall_tau(first: dict[str, float], second: dict[str, float]) -> float:
    """Tau-b, which allows for ties."""
    signs = [
        (sign(first[a] - first[b]), sign(second[a] - second[b])) for a, b in combinations(first, 2)
    ]
    untied = sum(x != 0 for x, _ in signs) * sum(y != 0 for _, y in signs)
    return sum(x * y for x, y in signs) / math.sqrt(untied)


def rank(evalbox: Path, source: Path, by_tool: dict[str, list[Review]]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        run([evalbox, "import", "martian", source, "--out", root / "corpus"])
        runs = root / "runs"
        runs.mkdir()
        for tool, reviews in by_tool.items():
            answers = root / "answers.jsonl"
            answers.write_text("".join(answer(review) + "\n" for review in reviews))
            run([evalbox, "run", root / "corpus", "--out", runs / tool, "--answers", answers])
        compared = json.loads(run([evalbox, "compare", *by_tool, "--json"], cwd=runs))
    if compared["left_out"]:
        raise SystemExit(f"not every tool reviewed every case: {compared['left_out']}")
    stratum: dict[str, Any] = compared["strata"]["martian"]
    return stratum


def main() -> None:
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    evalbox, data = (Path(path).resolve() for path in sys.argv[1:3])
    by_tool: dict[str, list[Review]] = defaultdict(list)
    for line in data.read_text().splitlines():
        review = json.loads(line)
        by_tool[review["tool"]].append(review)
    labels = {tool: labelled_recall(reviews) for tool, reviews in by_tool.items()}
    stratum = rank(evalbox, Path(sys.argv[-1]).resolve(), by_tool)

    places = stratum["ranking"]
    print(f"{'tool':<16}rank  possible  by labels  recall     by labels")
    outside = 0
    for place in places:
        own = labels[place["run"]]
        own_rank = 1 + sum(sign(other - own) > 0 for other in labels.values())
        best, worst = place["possible_ranks"]
        outside += not best <= own_rank <= worst
        print(
            f"{place['run']:<16}{place['rank']:<6}{f'{best}-{worst}':<10}{own_rank:<11}"
            f"{place['low_end']:.2f}-{place['high_end']:.2f}  {own:.2f}"
        )
    pairs = stratum["pairs"]
    apart = [pair for pair in pairs if pair["told_apart"]]
    for name, some in [("pairs", pairs), ("pairs told apart", apart)]:
        agreeing = sum(sign(labels[pair["b"]] - labels[pair["a"]]) > 0 for pair in some)
        print(f"{name} in the labels' order: {agreeing} of {len(some)}")
    print(f"neighbours told apart: {sum(pair['neighbours'] for pair in apart)}")
    print(f"tools whose rank by the labels is outside their possible ranks: {outside}")
    ranks = {place["run"]: -float(place["rank"]) for place in places}
    print(f"Kendall's tau: {kendall_tau(ranks, labels):.2f}")


if __name__ == "__main__":
    main()
