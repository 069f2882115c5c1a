"""How close a judge brings the grades to the labels, and how many rulings it must see for that.

Usage: judging.py EVALBOX REVIEWS.jsonl [SCOPE]

REVIEWS has labelled reviews in the form that `evalbox import martian` reads. Each tool's reviews
are one run. The judge is a server on this machine that answers from the labels, so the figures
show which rulings are put to a judge, and not how good a real one is.
"""

import json
import os
import sys
import tempfile
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import run

Json = dict[str, Any]
# A root cause's text, and the titles of a review's findings.
Question = tuple[str, tuple[str, ...]]

CONFIG = """
[prices.labels]
input = 1
output = 1

[executors.labels]
adapter = "openai"
model = "labels"
base_url = "http://127.0.0.1:{port}/v1"
key_env = "LABELS_KEY"
"""


def is_match(label: Json) -> bool:
    return bool(2 * label["votes_matched"] > label["votes_total"])


def case_of(review: Json) -> str:
    return str(review["id"].partition("/")[0])


def answer(review: Json) -> str:
    """One line for `run --answers`, without the labels."""
    findings = [
        {
            "title": each["text"],
            "severity": "major",
            "file": each.get("file"),
            "line": each.get("line"),
        }
        for each in review["findings"]
    ]
    verdict = "changes_required" if findings else "clean"
    body = {"verdict": verdict, "findings": findings}
    return json.dumps({"case": case_of(review), "answer": body})


def replies_from_labels(reviews: list[Json]) -> dict[Question, Json]:
    replies = {}
    for review in reviews:
        texts = {cause["id"]: cause["text"].strip() for cause in review["root_causes"]}
        titles = tuple(each["text"] for each in review["findings"])
        numbers = {each["id"]: number for number, each in enumerate(review["findings"], 1)}
        for label in review["labels"]:
            replies[texts[label["root_cause"]], titles] = {
                "ruling": "match" if is_match(label) else "no-match",
                "findings": [numbers[each] for each in label["findings"] if each in numbers],
            }
    return replies


def start_judge(replies: dict[Question, Json]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][0]["content"]
            asked = json.loads(prompt[prompt.index("\n{\n") :])
            titles = tuple(each["title"] for each in asked["review"])
            reply = replies[asked["known_defect"]["wordings"][0].strip(), titles]
            message = {"content": json.dumps({"ticket": asked["ticket"], **reply})}
            choices = [{"message": message, "finish_reason": "stop"}]
            usage = {"prompt_tokens": 1, "completion_tokens": 1}
            body = json.dumps({"model": "labels", "choices": choices, "usage": usage}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def judged_run(evalbox: Path, root: Path, tool: str, reviews: list[Json], scope: str) -> Json:
    """Each tool has a corpus of its own, as two may be labelled against other lists of issues."""
    source, corpus = root / "reviews.jsonl", root / f"{tool}-corpus"
    source.write_text("".join(json.dumps(review) + "\n" for review in reviews))
    run([evalbox, "import", "martian", source, "--out", corpus])
    answers = root / "answers.jsonl"
    answers.write_text("".join(answer(review) + "\n" for review in reviews))
    judge = ["--judge", "labels", "--scope", scope, "--max-cost", "100", "--max-attempt-cost", "1"]
    command: list[str | Path] = [evalbox, "run", corpus, "--out", tool, "--answers", answers]
    environment = {**os.environ, "LABELS_KEY": "no-key-is-needed", "EVALBOX_CONFIG": "judge.toml"}
    report: Json = json.loads(run([*command, "--json", *judge], root, environment))
    if report["judge"]["unjudged"] or not report["complete"]:
        raise SystemExit(f"the run of {tool} is incomplete: {report['limitations']}")
    return report


def first_matches(folder: Path, grading: str) -> set[tuple[str, str]]:
    """The cases and root causes that the grader matched, before any ruling."""
    lines = (folder / "grades" / f"{grading}.jsonl").read_text().splitlines()
    return {
        (graded["case"], cause["root_cause"])
        for graded in map(json.loads, lines)
        for cause in graded["root_causes"]
        if cause["grade"] == "matched"
    }


def f1(pairs: list[tuple[bool, bool]]) -> float:
    """Each pair is a grade and its label."""
    return 2 * sum(a and b for a, b in pairs) / sum(a + b for a, b in pairs)


def main() -> None:
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    evalbox, data = (Path(path).resolve() for path in sys.argv[1:3])
    scope = sys.argv[3] if len(sys.argv) == 4 else "unsure"
    reviews = [json.loads(line) for line in data.read_text().splitlines()]
    by_tool: dict[str, list[Json]] = defaultdict(list)
    for review in reviews:
        by_tool[review["tool"]].append(review)
    server = start_judge(replies_from_labels(reviews))
    first, judged = [], []
    calls = covered = estimates = 0
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "judge.toml").write_text(CONFIG.format(port=server.server_port))
        for tool, own in by_tool.items():
            report = judged_run(evalbox, root, tool, own, scope)
            stratum = report["strata"]["martian"]
            matches = first_matches(root / tool, report["grading"])
            labels = [(case_of(review), label) for review in own for label in review["labels"]]
            for case, label in labels:
                cause = label["root_cause"]
                first.append(((case, cause) in matches, is_match(label)))
                judged.append((stratum["by_case"][case]["root_causes"][cause] > 0, is_match(label)))
            calls += (root / tool / "consultations.jsonl").read_text().count('"type":"asked"')
            if corrected := stratum["first_pass"].get("corrected_recall"):
                truth = sum(is_match(label) for _, label in labels) / len(labels)
                estimates += 1
                covered += corrected["low"] <= truth <= corrected["high"]
    print(f"F1 of the grader's own matches: {f1(first):.3f}")
    print(f"F1 after the judge: {f1(judged):.3f}")
    print(f"rulings judged: {calls} of {len(judged)} ({calls / len(judged):.1%})")
    print(f"corrected intervals that hold the labels' recall: {covered} of {estimates}")


if __name__ == "__main__":
    main()
