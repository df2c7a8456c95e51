"""Runs the Python consumer, and answers each line of input with its state."""

import json
import os
import sys
import threading

import httpx

from live_view import follow

state: dict[str, object] = {}


def run(url: str, query: str, params: str) -> None:
    try:
        for elements in follow(url, query, json.loads(params), os.environ["GRAPHFEED_API_KEY"]):
            state["copy"] = elements.copy()
    except httpx.HTTPStatusError:
        state["isRefused"] = True


threading.Thread(target=run, args=sys.argv[1:], daemon=True).start()
for _ in sys.stdin:
    print(json.dumps(state.copy()), flush=True)
