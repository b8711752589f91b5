"""An HTTP client from the standard library alone, so that its source can be run in any pod.

As a script it reads `[url, body, token]` and prints `[status, answer]`, both as JSON.
"""

import json
import sys
import urllib.error
import urllib.request
from typing import Any


def call(url: str, body: object = None, token: str = "") -> tuple[int, Any]:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers)
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)


if __name__ == "__main__":
    print(json.dumps(call(*json.load(sys.stdin))))
