"""Reviews of a corpus's cases, with their payloads, for `evalbox grader try`."""

import tomllib
from pathlib import Path

from reviews import Review


def unreviewed(case: Path) -> Review:
    """The case's root causes and payload. Files are as they were before the change."""
    public = tomllib.loads((case / "case.toml").read_text(encoding="utf-8"))
    private = tomllib.loads((case / "private" / "expect.toml").read_text(encoding="utf-8"))
    causes = private.get("root_causes", [])
    paths = sorted({cause.get("surface", "").partition(":")[0] for cause in causes})
    files = [*case.glob("*.diff"), *(case / "base" / path for path in paths)]
    return {
        "id": case.name,
        "payload": [public["goal"], *public.get("acceptance_criteria", [])]
        + [file.read_text(encoding="utf-8") for file in files if file.is_file()],
        "root_causes": [
            {
                "id": cause["id"],
                "text": cause["formulations"][0],
                "examples": cause["formulations"][1:],
                "surface": cause.get("surface"),
            }
            for cause in causes
        ],
        "findings": [],
    }


def probed(corpus: Path, kind: str) -> list[tuple[Review, str]]:
    """One review for each probe of this kind, and the root cause that it is aimed at."""
    probes = tomllib.loads(Path(__file__).with_name("probes.toml").read_text(encoding="utf-8"))
    cases = [unreviewed(file.parent) for file in sorted(corpus.glob("cases/*/case.toml"))]
    return [
        ({**case, "findings": [{"id": "f", "text": text, "file": cause["surface"]}]}, cause["id"])
        for case in cases
        for cause in case["root_causes"]
        for text in probes.get(cause["id"], {}).get(kind, [])
    ]
