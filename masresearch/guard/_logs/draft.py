"""A first policy from a benign log: it allows what the log holds, and no more."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from .._checks.provenance import Provenance, sources
from .._checks.rules import Rules
from .._checks.values import arguments_of, identifiers
from .._event import GOES_ON, MESSAGES, USER, Event
from .._memory import Conversation
from .._payload import NOT_JSON, Payload, TooLarge, parsed
from .._policy.schema import Policy
from .records import read

_KINDS = ("credit_card", "secret", "email", "phone", "iban", "national_id")
_HEADER = """\
# A draft from {count:,} events. It allows the routes, tools, formats, content and sources of values that they hold.
# Give each charter a goal, mark read-only tools, add the checks that need a model, and then set the mode to enforce.
"""


class _Origins:
    """An argument gets a rule if it holds numbers or addresses, and every value of it can be traced."""

    def __init__(self) -> None:
        self._provenance = Provenance(None)
        self._states = defaultdict[str, Conversation](Conversation)
        self._sources = defaultdict[tuple[str, str], set[str]](set)

    def add(self, event: Event, payload: Payload) -> None:
        state = self._states[event.conversation]
        for names, value in arguments_of(payload.value) if event.type == "tool_call" else ():
            # The narrowest first: the user, then one field of a tool's result, and only then all that one has said.
            among = sorted({USER, *state.given.names()}, key=lambda name: (name != USER, "." not in name, name))
            traceable = len(value) < 200 and identifiers([value])
            found = next(sources(value, replace(event, payload=payload.value), state, among), "") if traceable else ""
            for name in names or [""]:
                self._sources[event.receiver, name].add(found)
        if event.type != "tool_registration":
            state.add(event, payload.text)
            self._provenance.record(event, payload, state)

    def rules(self) -> dict[str, dict[str, list[str]]]:
        rules = defaultdict[str, dict[str, list[str]]](dict)
        for (tool, name), found in sorted(self._sources.items()):
            if "" not in found and (tool, "") not in self._sources and name:
                rules[tool][name] = sorted(found)
        return dict(rules)


def draft(log: str | Path | Iterable[Any], agent: str = "assistant") -> str:
    """A first policy, which allows what a benign log holds and no more.

    Args:
        log: A file or a list of records, as for `replay`. Events that it has as stopped are left out.
        agent: The name of a transcript's assistant.

    Returns:
        The policy as YAML, in monitor mode.
    """
    rules = Rules(Policy(), reads_masks=True)
    count = 0
    origins = _Origins()
    routes = set()
    tools = defaultdict[str, set[str]](set)
    formats, held = (defaultdict[tuple[str, str], set[str]](set) for _ in range(2))
    for event, was, whole in read(log, agent):
        try:
            payload = Payload(event.payload)
        except TooLarge:
            continue
        if not whole or was not in GOES_ON:
            continue
        count += 1
        origins.add(event, payload)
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

    policy: dict[str, Any] = {
        "version": 1,
        "mode": "monitor",
        "charters": {
            n: {"tools": sorted(tools[n]), **{s: contract(n, s) for s in ("input", "output")}} for n in sorted(tools)
        },
        "agents": {name: {"charter": name} for name in sorted(tools)},
        "routes": {"always_allow": [list(pair) for pair in sorted(routes)], "unlisted": "block"},
        "checks": dict.fromkeys(("route", "format", "capability", "content", "tool_change"), "block"),
    }
    provenance = origins.rules()
    if provenance:
        policy |= {"provenance": provenance, "checks": policy["checks"] | {"provenance": "block"}}
    return _HEADER.format(count=count) + yaml.safe_dump(
        policy, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )
