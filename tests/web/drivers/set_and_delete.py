"""Gives an element a property with httpx, and removes it by its URL if that was allowed."""

import sys
from urllib.parse import quote

import httpx

server, element, key = sys.argv[1:]
write = {"graphElementId": int(element), "propertyId": key, "value": 1}
written = httpx.put(f"{server}/graphelements/properties", json=[write])
if written.is_success:
    httpx.delete(f"{server}/graphelement/{element}/{quote(key, safe='')}").raise_for_status()
print(written.status_code)
