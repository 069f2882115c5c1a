"""A reviewer that streams its answer from a model, after a request that stands for a tool call.

Its arguments are the API's path, how often it retries a request, and what it does on giving up.
"""

import http.client
import json
import os
import sys

PATH, RETRIES, ON_ERROR = sys.argv[1], int(sys.argv[2]), sys.argv[3]
PREFIX = "ANTHROPIC" if PATH == "messages" else "OPENAI"
GOAL = json.load(sys.stdin)["goal"]


def stream(prompt):
    """Returns the model's text, or None if its reply did not come to a proper end."""
    body = {"model": "mock", "stream": True}
    body["input" if PATH == "responses" else "messages"] = [{"role": "user", "content": prompt}]
    if PATH == "messages":
        body["max_tokens"] = 8000
    connection = http.client.HTTPConnection(os.environ[f"{PREFIX}_BASE_URL"].split("/")[2])
    headers = {"x-api-key": os.environ[f"{PREFIX}_API_KEY"], "content-type": "application/json"}
    try:
        connection.request("POST", f"/v1/{PATH}", json.dumps(body), headers)
        lines = connection.getresponse().read().decode().splitlines()
    except (OSError, http.client.HTTPException):
        return None
    text = ""
    for data in [line[6:] for line in lines if line.startswith("data: ")]:
        event = {} if data == "[DONE]" else json.loads(data)
        if data == "[DONE]" or event.get("type") in ("message_stop", "response.completed"):
            return text
        choice = (event.get("choices") or [{}])[0]
        if "error" in event or choice.get("finish_reason") == "error":
            return None
        delta = event.get("delta") or choice.get("delta", {})
        text += delta if isinstance(delta, str) else delta.get("text") or delta.get("content") or ""
    return None


def ask(prompt):
    for _ in range(RETRIES + 1):
        if (text := stream(prompt)) is not None:
            return text
    if ON_ERROR == "clean":
        print('{"verdict": "clean"}')
    sys.exit(1 if ON_ERROR == "crash" else 0)


ask("Look around.")
print(ask(GOAL))
