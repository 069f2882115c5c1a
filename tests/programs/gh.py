#!/usr/bin/env python3
"""A stand-in for `gh api`. The repository is github.json in the working directory."""

import argparse
import json
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

PAGE = 2

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["api"])
parser.add_argument("endpoint")
parser.add_argument("--method", default="GET")
parser.add_argument("--paginate", action="store_true")
parser.add_argument("--input", choices=["-"])
arguments = parser.parse_args()

file = Path("github.json")
state = json.loads(file.read_text())
url = urlsplit(arguments.endpoint)
query = {key: values[0] for key, values in parse_qs(url.query).items()}
body = json.load(sys.stdin) if arguments.input else {}
me = {"login": "robot"}


def show(items):
    pages = [items[start : start + PAGE] for start in range(0, len(items) or 1, PAGE)]
    for page in pages if arguments.paginate else pages[:1]:
        sys.stdout.write(json.dumps(page))


def write(post, **fields):
    if state["writes"] == state.get("fails_at"):
        sys.exit("gh: Bad Gateway (HTTP 502)")
    post.update(body, **fields)
    state["writes"] += 1
    file.write_text(json.dumps(state))
    print(json.dumps(post))


def add(kind):
    state[kind].append({"id": len(state[kind]) + 1, "user": me})
    return state[kind][-1]


match [arguments.method, *url.path.removeprefix("repos/acme/reviewer/").split("/")]:
    case ["GET", "user"]:
        print(json.dumps(me))
    case ["GET", "labels"]:
        show([{"name": name} for name in state["labels"]])
    case ["GET", "issues"]:
        found = state["issues"]
        if "labels" in query:
            found = [each for each in found if {"name": query["labels"]} in each["labels"]]
        if "creator" in query:
            found = [each for each in found if each["user"] == {"login": query["creator"]}]
        show([each for each in found if query.get("state", "open") in ("all", each["state"])])
    case ["GET", "issues", number, "comments"]:
        show([each for each in state["comments"] if each["issue"] == int(number)])
    case ["POST", "issues"]:
        issue = add("issues")
        labels = [] if state.get("drops_labels") else body["labels"]
        write(issue, number=issue["id"], state="open", labels=[{"name": n} for n in labels])
    case ["POST", "issues", number, "comments"]:
        write(add("comments"), issue=int(number))
    case ["PATCH", "issues", "comments", number]:
        write(state["comments"][int(number) - 1])
    case ["PATCH", "issues", number]:
        write(state["issues"][int(number) - 1])
    case _:
        sys.exit("gh: Not Found (HTTP 404)")
