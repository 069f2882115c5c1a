"""Speaks compris's protocol. It reports the skill's digest, and is given its version."""

import json
import sys

request = json.loads(sys.stdin.buffer.read().decode("ascii"))
finding = {
    "severity": "strong_recommendation",
    "concern": "Large numbers are not capped at ten any longer",
    "rule": request["target_skill_digest"],
    "evidence": [{"location": "code_under_test.py:2", "detail": "min is gone"}],
}
result = {
    "schema_version": "1.4",
    "candidate": request["run"]["candidate"],
    "verdict": "changes_required",
    "findings": [finding],
}
reply = {"protocol_version": sys.argv[1], "outcome": "review_result", "result": result}
json.dump(reply | {"usage": {"cost_usd": 0.25}}, sys.stdout)
