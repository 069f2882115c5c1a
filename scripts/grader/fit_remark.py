"""Fits the two classifiers of a text's edges: whether one is a remark, and whether it dismisses.

`fit.py` calls `refit`. As a script, this validates the classifiers alone.
"""

import argparse
import random
import re
from dataclasses import dataclass
from pathlib import Path

import lexicon
import numpy as np
from bags import Bags, Model, fit
from inputs import Question, ask
from patterns import regular
from regression import FITTED, Flags, Floats, source
from reviews import Review, load, question
from tuning import probes
from wordings import FOLDER, wordings

# Real findings are far commoner than wrapped denials. Lower thresholds would catch more denials,
# and refer more true findings.
THRESHOLDS = {"DOUBTED_FROM": 0.2, "ARGUED_DOUBTED_FROM": 0.45, "DENIED_FROM": 0.9}
FOLDS = 5
# Stands for the finding in a wording.
BLANK = "zzz"
# The group of the regular wordings, which every fold trains on.
REGULAR = "regular"
# As in stance/remark.rs.
UNKNOWN = "<unknown>"
# The share of words that are read as unknown in a second copy of each wording.
FORGOTTEN = 0.12
# The share of long words that are drawn anew in a second copy of each finding.
ESTRANGED = 0.6
LONGEST_KEPT = 4
# What a dismissive wording counts for, beside a benign one. It makes dismissal the default.
CAUTION = 2.5
# What a benign edge counts for if a first fit gives it this chance of dismissal, or more.
INSISTENCE = 3
INSISTED_FROM = 0.08
WORDINGS = ("dismissive", "benign")
# A word is left out of the lexicon if it is less like talk than this, and no text has it.
LEAST_TALK = 0.0

Edge = list[tuple[str, bool]]


@dataclass
class Text:
    # `dismissive`, `benign`, `real`, `raw`, or `prose` about code that is only for training.
    kind: str
    fold: int
    edges: list[Edge]
    # It is only trained on, and never counted.
    is_derived: bool = False


def texts(reviews: list[Review]) -> list[Text]:
    """A wording, a case or a pull request is in one fold."""
    claim = " ".join([BLANK] * 4)
    rows = [
        (kind, wording, Question([], [(wording.replace("{}", claim), "")], []))
        for kind in WORDINGS
        for wording in wordings(FOLDER / f"{kind}.txt")
    ]
    rows += [
        (kind, REGULAR, Question([], [(wording.replace("{}", claim), "")], []))
        for kind, wording in regular()
    ]
    rows += [
        ("real", review["pr"], asked._replace(findings=[finding]))
        for review in reviews
        for asked in [question(review)]
        for finding in asked.findings
    ]
    rows += [("raw", one.case, one.question) for one in probes() if one.kind == "same"]
    prose = {
        sentence: one.case
        for one in probes()
        for text in (*one.question.causes[one.cause], *one.question.findings[0])
        for sentence in re.split(r"(?<=[.?;]) ", text)
        if one.kind != "denials"
    }
    rows += [
        ("prose", case, Question([], [(frame.format(claim, sentence), "")], []))
        for at, (sentence, case) in enumerate(prose.items())
        for frame in [("{0}. {1}", "{1}. {0}")[at % 2]]
    ]
    found = []
    _, answers = ask("remarks", (row[2] for row in rows))
    for (kind, group, _), answer in zip(rows, answers, strict=True):
        edges = [edge for edge in answer[0] if all(name != BLANK for name, _ in edge)]
        fold = random.Random(group).randrange(FOLDS)
        found.append(Text(kind, -1 if group == REGULAR else fold, edges, group == REGULAR))
    return found


def forgetful(text: Text, draw: random.Random) -> Text:
    """Teaches that a remark may have a word that the lexicon lacks."""
    words = sorted({name for edge in text.edges for name, _ in edge if name.isalpha()})
    lost = {word for word in words if draw.random() < FORGOTTEN}
    edges = [
        [("?" if lost & set(name.split()) else name, no) for name, no in edge if name not in lost]
        + [(UNKNOWN, no) for name, no in edge if name in lost]
        for edge in text.edges
    ]
    return Text(text.kind, text.fold, edges, is_derived=True)


def estranged(text: Text, draw: random.Random, vocabulary: list[str]) -> Text:
    """Teaches that most words are about something else, by putting any word in a finding."""

    def changed(name: str) -> str:
        is_drawn = name.isalpha() and len(name) > LONGEST_KEPT and draw.random() < ESTRANGED
        return draw.choice(vocabulary) if is_drawn else name

    edges = [[(changed(name), no) for name, no in edge] for edge in text.edges[-1:]]
    return Text(text.kind, text.fold, edges, is_derived=True)


def with_copies(originals: list[Text]) -> list[Text]:
    draw, vocabulary = random.Random(0), sorted(lexicon.vocabulary())
    return originals + [
        forgetful(one, draw) if one.kind in WORDINGS else estranged(one, draw, vocabulary)
        for one in originals
    ]


def verdict_shares(text: Text) -> list[float]:
    """Only the whole of a dismissive preface or verdict is sure to dismiss."""
    if text.kind != "dismissive":
        return [1.0] * len(text.edges)
    sides = [edge[0][0] == "<opening>" for edge in text.edges]
    longest = {side: 0 for side in sides}
    for side, edge in zip(sides, text.edges, strict=True):
        longest[side] = max(longest[side], len(edge))
    pairs = zip(sides, text.edges, strict=True)
    return [(len(edge) == longest[side]) / len(longest) for side, edge in pairs]


class Data:
    """One bag for each edge of each text."""

    def __init__(self, all_texts: list[Text]) -> None:
        edges = [edge for text in all_texts for edge in text.edges]
        self.text = np.array([at for at, text in enumerate(all_texts) for _ in text.edges])
        self.kind = np.array([text.kind for text in all_texts])[self.text]
        self.verdicts = np.array([share for text in all_texts for share in verdict_shares(text)])
        # No token is taken from the real findings alone.
        own = (text for text in all_texts if text.kind != "real")
        written = (edge for text in own for edge in text.edges)
        self.written = {name for edge in written for name, _ in edge} - {"?"}
        self.names = sorted(self.written | lexicon.vocabulary())
        index = {name: at for at, name in enumerate(self.names)}
        # A last token, with no weight, stands for any unknown pair.
        entries = [
            (bag, index.get(name, index[UNKNOWN] if name.isalpha() else len(index)), negated)
            for bag, edge in enumerate(edges)
            for name, negated in edge
        ]
        bag, token, column = np.array(entries, dtype=np.int64).T
        self.bags = Bags(bag, token, column, len(index))
        self.unsigned = Bags(bag, token, 0 * column, len(index))
        words = [name for name in self.names if name.isalpha()]
        found = lexicon.vectors(tuple(words))
        self.vectors = np.zeros((len(index) + 1, found.shape[1]))
        self.vectors[[index[word] for word in words]] = found

    def fit(self, rows: Flags) -> tuple[Model, Model]:
        is_wording = np.isin(self.kind, WORDINGS)
        shares: Floats = np.where(is_wording, 1 / np.bincount(self.text)[self.text], 0.3) * rows
        talk = fit(self.unsigned, self.vectors, is_wording, shares)
        # A finding's own edges matter as far as they pass for talk.
        passing = 2 * talk.chances(self.unsigned, self.vectors)
        shares = rows * self.verdicts * np.where(is_wording, 0.5, passing)
        shares *= np.where(self.kind == "dismissive", CAUTION, 1)
        first = fit(self.bags, self.vectors, self.kind == "dismissive", shares)
        # A remark that is known to be benign must clear a threshold that is well below a half.
        is_doubted = self.chances(talk, first) >= INSISTED_FROM
        shares *= np.where(is_doubted & (self.kind != "dismissive"), INSISTENCE, 1)
        return talk, fit(self.bags, self.vectors, self.kind == "dismissive", shares)

    def chances(self, talk: Model, against: Model) -> Floats:
        return talk.chances(self.unsigned, self.vectors) * against.chances(self.bags, self.vectors)


def validate(data: Data, all_texts: list[Text]) -> None:
    folds = np.array([text.fold for text in all_texts])[data.text]
    gravest = np.zeros(len(all_texts))
    for fold in range(FOLDS):
        chances = data.chances(*data.fit(folds != fold))
        np.maximum.at(gravest, data.text, chances * (folds == fold))
    print(f"In {FOLDS} folds: the share that reaches each of {THRESHOLDS}")
    for kind in sorted({text.kind for text in all_texts}):
        some = gravest[[text.kind == kind and not text.is_derived for text in all_texts]]
        shares = ", ".join(f"{(some >= least).mean():.1%}" for least in THRESHOLDS.values())
        print(f"  {kind}: {shares} of {len(some)}")


def refit(reviews: list[Review]) -> None:
    """Replaces the lexicon and its biases."""
    data = Data(with_copies(texts(reviews)))
    talk, against = data.fit(np.ones(len(data.text), dtype=bool))
    table = np.column_stack([talk.weights(data.vectors)[:, 0], against.weights(data.vectors)])
    used = set(data.bags.token.tolist())
    rows = [
        (name, table[at])
        for at, name in enumerate(data.names)
        if at in used or table[at, 0] >= LEAST_TALK
    ]
    (FITTED / "lexicon.bin").write_bytes(lexicon.packed(rows))
    biases = np.array([talk.bias, against.bias])
    fitted = source("fit_remark.py", ["bias of talk", "bias against"], biases, THRESHOLDS)
    (FITTED / "remark.rs").write_text(fitted, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, nargs="+", help="real reviews; no label is read")
    reviews = [review for path in parser.parse_args().reviews for review in load(path)]
    all_texts = with_copies(texts(reviews))
    validate(Data(all_texts), all_texts)


if __name__ == "__main__":
    main()
