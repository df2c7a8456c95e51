"""Runs the Python consumer, and answers each line of input with its state."""

import json
import os
import sys
import threading

import httpx

from live_copy import Copy, keep_copy

copy: Copy = {}
outcome: dict[str, str] = {}


def run() -> None:
    try:
        keep_copy(sys.argv[1], copy, os.environ["GRAPHFEED_API_KEY"])
    except httpx.HTTPStatusError as error:
        outcome["refusal"] = f"{error.response.status_code} {error.response.json()['title']}"


threading.Thread(target=run, daemon=True).start()
for _ in sys.stdin:
    print(json.dumps({"copy": copy.copy(), **outcome}), flush=True)
