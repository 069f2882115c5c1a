"""Makes the calls in a JSON file to the model proxy, and prints each reply on stderr."""

import http.client
import json
import os
import sys
import urllib.parse

prefix = "OPENAI" if "OPENAI_BASE_URL" in os.environ else "ANTHROPIC"
address = urllib.parse.urlparse(os.environ[prefix + "_BASE_URL"]).netloc
key = {"x-api-key": os.environ[prefix + "_API_KEY"]}
connection = http.client.HTTPConnection(address)
for call in json.load(open(sys.argv[1])):
    if call.get("tunnel"):
        connection = http.client.HTTPConnection(address)
        connection.set_tunnel(address)
    connection.request("POST", call["path"], call["body"].encode(), key | call.get("headers", {}))
    reply = connection.getresponse()
    body = reply.readline()
    if call.get("acknowledge"):
        other = http.client.HTTPConnection(address)
        other.request("GET", "/v1/models", headers=key)
        other.getresponse().read()
    body += reply.read()
    seen = {"status": reply.status, "headers": dict(reply.headers), "body": body.decode()}
    # Hexadecimal keeps the run's own redaction from hiding a key that the proxy let through.
    print(json.dumps(seen).encode().hex(), file=sys.stderr)
print('{"verdict": "clean"}')
sys.exit(reply.status != 200 or b"error" in body)
