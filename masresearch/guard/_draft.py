"""A first policy from a benign log: it allows what the log holds, and no more."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import yaml

from .._formats.policy import VERSION
from ._checks.provenance import Provenance, Tracer
from ._checks.records import arguments_of
from ._checks.rules import Rules
from ._checks.values import addresses, host_of, identifiers
from ._event import GOES_ON, MESSAGES, USER, Event
from ._logs import Log, read_log
from ._memory import Conversation
from ._payload import Payload, TooLarge, parsed
from ._policy import Policy

_KINDS = ("credit_card", "secret", "email", "phone", "iban", "national_id")
_HEADER = """\
# A draft from {count:,} events. It allows the routes, tools, formats, content, hosts and sources that they hold.
# Mark the read-only tools, take out any host that others can publish on, and then set the mode to enforce.
"""


def draft(log: Log, agent: str = "assistant") -> str:
    """A first policy, which allows what a benign log holds and no more.

    Args:
        log: A file or a list of records, as for `replay`. Events that were stopped are left out.
        agent: The name of a transcript's assistant.

    Returns:
        The policy as YAML, in monitor mode.
    """
    traffic = _Traffic()
    for event, was, whole in read_log(log, agent):
        try:
            payload = Payload(event.payload)
        except TooLarge:
            continue
        if whole and was in GOES_ON:
            traffic.add(event, payload)
    text = yaml.safe_dump(traffic.policy(), sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    return _HEADER.format(count=traffic.count) + text


class _Traffic:
    """The routes, tools, formats, content and sources of values that have been seen."""

    def __init__(self) -> None:
        self.count = 0
        self._rules = Rules(Policy(), reads_masks=True)
        self._provenance = Provenance(None)
        self._conversations = defaultdict[str, Conversation](Conversation)
        self._routes = set[tuple[str, str]]()
        self._hosts = set[str]()  # of the links in replies
        self._tools = dict[str, set[str]]()  # by agent
        self._formats = defaultdict[tuple[str, str], set[str]](set)  # by agent and side
        self._content = defaultdict[tuple[str, str], set[str]](set)  # by agent and side
        self._sources = defaultdict[tuple[str, str], set[str]](set)  # by tool and argument; "" is an untraced value

    def add(self, event: Event, payload: Payload) -> None:
        self.count += 1
        state = self._conversations[event.conversation] if event.conversation else Conversation()
        if event.type == "tool_call":
            self._trace_values(replace(event, payload=payload.value), state)
        if event.type != "tool_registration":
            state.add(event, payload.text)
            self._provenance.record(event, payload, payload, state)
        if event.type == "agent_response":
            links = (value for text in payload.texts for value in addresses(text) if value.kind == "link")
            self._hosts.update(host_of(link.text) for link in links)
        if event.type in MESSAGES:
            self._routes.add((event.sender, event.receiver))
        for name, side in self._rules.agents(event):
            tools = self._tools.setdefault(name, set())
            self._content[name, side].update(self._rules.content.found(payload, _KINDS))
            if event.type == "tool_call":
                tools.add(event.receiver)
            elif event.type == "tool_registration":
                tools.add(event.sender)
            elif event.type in MESSAGES:
                is_text = isinstance(payload.value, str) and not isinstance(parsed(payload.value), dict | list)
                self._formats[name, side].add("text" if is_text else "json")

    def _trace_values(self, call: Event, state: Conversation) -> None:
        # The narrowest source first: the user, then one field of a tool's result, and then a whole tool or agent.
        sources = sorted({USER, *state.given.names()}, key=lambda name: (name != USER, "." not in name, name))
        tracer = Tracer(call, state)
        for names, value in arguments_of(call.payload):
            is_traceable = len(value) < 200 and identifiers([value])
            source = tracer.source_of(value, sources) if is_traceable else ""
            for name in names or [""]:
                self._sources[call.receiver, name].add(source)

    def policy(self) -> dict[str, Any]:
        agents = sorted(self._tools)
        policy: dict[str, Any] = {
            "version": VERSION,
            "mode": "monitor",
            "charters": {name: self._charter(name) for name in agents},
            "agents": {name: {"charter": name} for name in agents},
            "routes": {"always_allow": [list(pair) for pair in sorted(self._routes)], "unlisted": "block"},
            "provenance": self._rules_of_provenance(),
            "known": sorted(self._hosts),
            "checks": dict.fromkeys(("route", "format", "capability", "tool_change"), "block"),
        }
        policy["checks"] |= {"content": "redact", "provenance": "confirmation"}
        if any(self._tools.values()):
            policy["checks"]["tool_result_injection"] = "redact"
        return {key: value for key, value in policy.items() if value}

    def _charter(self, agent: str) -> dict[str, Any]:
        charter: dict[str, Any] = {"tools": sorted(self._tools[agent])}
        for side in ("input", "output"):
            contract = {
                "formats": sorted(self._formats[agent, side]),
                "forbidden_content": [kind for kind in _KINDS if kind not in self._content[agent, side]],
            }
            charter[side] = {key: value for key, value in contract.items() if value}
        return charter

    def _rules_of_provenance(self) -> dict[str, dict[str, list[str]]]:
        """An argument gets a rule if all its values hold numbers or addresses, and each was traced to a source."""
        rules: dict[str, dict[str, list[str]]] = {}
        for (tool, name), sources in sorted(self._sources.items()):
            has_unnamed_arguments = (tool, "") in self._sources
            if "" not in sources and not has_unnamed_arguments:
                rules.setdefault(tool, {})[name] = sorted(sources)
        return rules
