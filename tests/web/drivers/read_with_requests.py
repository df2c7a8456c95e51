"""Prints the data of a stream's first event, as `requests` decodes it."""

import json
import sys

import requests

with requests.get(sys.argv[1], stream=True, timeout=90) as response:
    lines = (str(line) for line in response.iter_lines(decode_unicode=True))
    data = next(line for line in lines if line.startswith("data: "))
    print(json.dumps(json.loads(data.removeprefix("data: "))))
