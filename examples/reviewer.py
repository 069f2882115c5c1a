#!/usr/bin/env python3
"""A small reviewer for evalbox: a few rules over the lines that a change adds.

It reads the request on stdin and the changed files in tree/, and answers on stdout.
Like any linter, it finds the defects that it has a rule for and misses the rest.
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Finding = dict[str, object]

LINE_RULES = [
    (
        r"\.js$",
        r"\.sort\(\)",
        "Array sorted without a comparator",
        "By default sort compares elements as strings, so numbers end up in the wrong order.",
    ),
    (
        r"\.py$",
        r"f[\"'].*\{.*shell=True",
        "Shell injection",
        "A value is interpolated unquoted into a shell command, so crafted input runs "
        "arbitrary commands.",
    ),
    (
        r"\.py$",
        r"except( Exception)?:\s*(pass)?$",
        "Every error is caught",
        "A catch-all handler hides failures that the caller should see.",
    ),
]


def added_lines(diff: str) -> Iterator[tuple[str, int, str]]:
    """Each added line, with its file and its number in the new file."""
    path, number = "", 0
    for line in diff.splitlines():
        if line.startswith("+++ "):
            path = line.removeprefix("+++ b/").rstrip("\t")
        elif hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif line.startswith(("+", " ")):
            if line[0] == "+":
                yield path, number, line[1:]
            number += 1


def mutable_defaults(path: str) -> dict[int, str]:
    """By line, the parameters whose default is a list, dict or set."""
    try:
        module = ast.parse(Path("tree", path).read_bytes())
    except (OSError, SyntaxError):
        return {}
    return {
        default.lineno: parameter.arg
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef)
        for parameter, default in zip(node.args.args[::-1], node.args.defaults[::-1], strict=False)
        if isinstance(default, (ast.List, ast.Dict, ast.Set))
    }


def review(diff: str) -> Iterator[Finding]:
    defaults: dict[str, dict[int, str]] = {}
    for path, number, text in added_lines(diff):
        found = [
            (title, detail)
            for files, pattern, title, detail in LINE_RULES
            if re.search(files, path) and re.search(pattern, text)
        ]
        if path.endswith(".py") and path not in defaults:
            defaults[path] = mutable_defaults(path)
        if name := defaults.get(path, {}).get(number):
            detail = f"The default of `{name}` is made once, so it is shared between calls."
            found.append(("Mutable default argument", detail))
        for title, detail in found:
            yield dict(title=title, detail=detail, severity="major", file=path, line=number)


if __name__ == "__main__":
    findings = list(review(json.load(sys.stdin)["diff"]))
    verdict = "changes_required" if findings else "clean"
    json.dump({"verdict": verdict, "findings": findings, "usage": {"cost_usd": 0}}, sys.stdout)
