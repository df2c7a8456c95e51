"""Lets Schemathesis send imports, and steers its requests past the first refusals."""

import json
from typing import Any

import schemathesis


@schemathesis.serializer("application/x-ndjson")
def one_line(_context: schemathesis.SerializationContext, value: object) -> bytes:
    return value if isinstance(value, bytes) else json.dumps(value).encode()


@schemathesis.hook
def before_call(
    _context: schemathesis.HookContext, case: schemathesis.Case[Any], **_: object
) -> None:
    # A long poll would use up the time of the run.
    if isinstance(case.query, dict) and "wait" in case.query:
        case.query["wait"] = 0

    # Random names and cursors are all refused, so most requests get usable ones. The choice
    # depends only on the request, so that a seed repeats it.
    if len(repr((case.path_parameters, case.query, case.body))) % 4 == 0:
        return
    if case.headers:
        for name in ("If-Ids-From", "Last-Event-ID", "Idempotency-Key"):
            case.headers.pop(name, None)
    if isinstance(case.query, dict):
        case.query.pop("agent_profile", None)
    if case.path.startswith("/ns/{ns}/") and case.path_parameters:
        is_publishing = case.method == "POST" and case.path.endswith("/changefeed")
        case.path_parameters["ns"] = "host" if is_publishing else "acme"
