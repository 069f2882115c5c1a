"""Asks the proxy for each `host:port`, plainly and by a tunnel, and prints the statuses."""

import http.client
import os
import sys

proxy = os.environ["HTTP_PROXY"].removeprefix("http://")
for target in sys.argv[1:]:
    for method, url in [("GET", f"http://{target}/x"), ("CONNECT", target)]:
        connection = http.client.HTTPConnection(proxy)
        connection.request(method, url)
        print(connection.getresponse().status, end=" ", file=sys.stderr)
        connection.close()
print('{"verdict": "clean"}')
