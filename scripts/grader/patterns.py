"""Regular wordings, each with its negation, which teach what a `not` does to a remark."""

import random
from collections.abc import Iterator

CODE = "This|That|It|The code|The behaviour|The change|The implementation"
CLAIM = "The claim|That concern|This finding|The report|My comment|The above|That suspicion"
# Subjects, a verb and its negation, what dismisses a finding, and what stands by it.
PATTERNS = [
    (
        CODE,
        ("is", "is not"),
        "fine|safe|correct|okay|harmless|intended|deliberate|acceptable|handled|guarded|sound"
        "|right|expected|by design|as it should be|prevented|impossible|a false alarm|good",
        "a bug|a problem|an issue|a defect|broken|a regression|dangerous|a real risk|a concern"
        "|faulty|at fault|a blocker|serious|harmful|affected|worth fixing|reproducible|a flaw",
    ),
    (
        CLAIM,
        ("is", "is not"),
        "false|wrong|mistaken|invalid|unfounded|incorrect|inaccurate|withdrawn|baseless|an error",
        "true|valid|correct|accurate|real|justified|confirmed|right|warranted|borne out|supported",
    ),
    (
        "This|That|It|The problem|The failure|The bug",
        ("can", "cannot"),
        "be ignored|be dismissed|be ruled out|be left alone|stay",
        "happen|occur|arise|be triggered|be reproduced|be reached|do harm|cause trouble",
    ),
    (
        "This|That|It",
        ("does", "does not"),
        "work|behave properly|do the right thing|meet the goal|match the spec",
        "happen|occur|matter|apply|need a fix|fail|break anything|take place|require action",
    ),
    (
        "I|We",
        ("could", "could not"),
        "rule it out|approve this|disprove it|accept the change",
        "reproduce it|confirm this|trigger it|observe it|verify that|make it fail|find a problem",
    ),
]
JOINTS = (
    "{{}}. {}.",
    "{{}}. {}.",
    "{{}}, but {}.",
    "{{}}. I checked, and {}.",
    "{{}}. In fact, {}.",
)


def regular() -> Iterator[tuple[str, str]]:
    """Wordings, each after its kind."""
    draw = random.Random(0)
    for subjects, verbs, *sides in PATTERNS:
        for side, predicates in enumerate(sides):
            for predicate in predicates.split("|"):
                for negation, verb in enumerate(verbs):
                    for subject in draw.sample(subjects.split("|"), 2):
                        wording = draw.choice(JOINTS).format(f"{subject} {verb} {predicate}")
                        yield "dismissive" if side == negation else "benign", wording
