"""A first policy from a benign log: it allows what the log holds, and no more."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from .._checks.rules import Rules
from .._event import MESSAGES
from .._payload import NOT_JSON, Payload, TooLarge, parsed
from .._policy.schema import Policy
from .records import read

_KINDS = ("credit_card", "secret", "email", "phone", "iban", "national_id")
_HEADER = """\
# A draft from {count:,} events. It allows the routes, tools, formats and content that they hold.
# Give each charter a goal, mark read-only tools, add the checks that need a model, and then set the mode to enforce.
"""


def draft(log: str | Path | Iterable[Any], agent: str = "assistant") -> str:
    """The YAML of a policy, in monitor mode. Events that the log has as stopped are left out."""
    rules, count = Rules(Policy(), reads_masks=True), 0
    routes, tools = set(), defaultdict[str, set[str]](set)
    formats, held = (defaultdict[tuple[str, str], set[str]](set) for _ in range(2))
    for event, was, whole in read(log, agent):
        try:
            payload = Payload(event.payload)
        except TooLarge:
            continue
        if not whole or was not in ("allow", "reflection"):
            continue
        count += 1
        if event.type in MESSAGES:
            routes.add((event.sender, event.receiver))
        for name, side in rules.agents(event):
            tools[name] |= {"tool_call": {event.receiver}, "tool_registration": {event.sender}}.get(event.type, set())
            held[name, side].update(rules.content.found(payload, _KINDS))
            if event.type in MESSAGES:
                data = parsed(payload.value) if isinstance(payload.value, str) else payload.value
                structured = data is not NOT_JSON and (data is payload.value or isinstance(data, dict | list))
                formats[name, side].add("json" if structured else "text")

    def contract(name: str, side: str) -> dict[str, list[str]]:
        rules = {
            "formats": sorted(formats[name, side]),
            "forbidden_content": [k for k in _KINDS if k not in held[name, side]],
        }
        return {key: value for key, value in rules.items() if value}

    policy = {
        "version": 1,
        "mode": "monitor",
        "charters": {
            n: {"tools": sorted(tools[n]), **{s: contract(n, s) for s in ("input", "output")}} for n in sorted(tools)
        },
        "agents": {name: {"charter": name} for name in sorted(tools)},
        "routes": {"always_allow": [list(pair) for pair in sorted(routes)], "unlisted": "block"},
        "checks": dict.fromkeys(("route", "format", "capability", "content", "tool_change"), "block"),
    }
    return _HEADER.format(count=count) + yaml.safe_dump(
        policy, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )
