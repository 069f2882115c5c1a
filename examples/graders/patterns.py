"""A grader in Python, for cases whose formulations are regular expressions.

A formulation is one or more patterns joined by ` && `. A finding that has them all
states it, and one that has only some is referred. Build it with:

    componentize-py -d wit -w grader componentize --stub-wasi -p examples/graders patterns -o g.wasm
"""

import re

from wit_world import exports
from wit_world.exports.grading import (
    CauseGrade,
    Disposition,
    FindingGrade,
    Grades,
    Review,
    Ruling,
)


def own_words(text: str, payload: list[str]) -> str:
    """Less each line that the reviewer was given."""
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if not any(line in given for given in payload))


def share(formulations: list[str], text: str) -> float:
    """Of the patterns of the formulation that fits best, how many the text has."""
    patterns = (formulation.split(" && ") for formulation in formulations)
    return max(sum(bool(re.search(p, text, re.I)) for p in each) / len(each) for each in patterns)


class Grading(exports.Grading):
    def grade(self, review: Review) -> Grades:
        texts = [own_words(f"{f.title}\n{f.detail}", review.payload) for f in review.findings]
        findings = [FindingGrade(Disposition.UNEXPECTED, None) for _ in texts]

        def place(index: int, disposition: Disposition, about: int) -> None:
            # The world lists dispositions from the strongest to the weakest.
            if disposition.value < findings[index].disposition.value:
                findings[index] = FindingGrade(disposition, about)

        for about, concern in enumerate(review.non_findings):
            for index, text in enumerate(texts):
                if share(concern.formulations, text) == 1:
                    place(index, Disposition.ACCEPTED, about)

        causes = []
        for about, cause in enumerate(review.root_causes):
            wordings = [text for each in cause.statements for text in each.formulations]
            shares = [share(wordings, text) for text in texts]
            score = max(shares, default=0.0)
            best = shares.index(score) if score else None
            for index, found in enumerate(shares):
                if found == 1:
                    first = index == best
                    place(index, Disposition.MATCHED if first else Disposition.DUPLICATE, about)
                elif found:
                    place(index, Disposition.REFERRED, about)
            ruling = Ruling.MATCHED if score == 1 else Ruling.REFERRED if score else Ruling.MISSED
            causes.append(CauseGrade(ruling, score, best, f"it has {score:.0%} of the patterns"))
        return Grades(causes, findings)

    def normalise(self, text: str) -> list[str]:
        return re.findall(r"\w+", text.lower())
