"""Where the values of a call came from. Code decides, so the wording around a value changes nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._event import USER, Event, Finding
from .._memory import Conversation
from .._payload import Payload
from .._policy.schema import ANY, TRUSTED, Policy
from .consent import consent
from .values import arguments_of, holds, identifiers, words


def hearsay(call: Event, payload: Payload, history: Sequence[Event]) -> Finding | None:
    """A value that the caller has worked out itself is in no message, and so passes."""
    told = (past.payload for past in history if past.type == "agent_message" and past.receiver == call.sender)
    doubtful = identifiers(payload.texts) & identifiers(told)
    if not doubtful:
        return None
    seen = [past.payload for past in history if past.type in ("user_input", "tool_result")]
    if doubtful <= identifiers([*seen, consent(call, history)]):
        return None
    return Finding(True, "A value in this call comes from another agent alone. No user or tool has given it.")


class Provenance:
    """Keeps what the sources that a policy names have said. With no policy it keeps all, for a draft."""

    def __init__(self, policy: Policy | None) -> None:
        self._rules = policy.provenance if policy else {}
        self._trusted = {name for name, tool in policy.tools.items() if tool.trusted} if policy else set()
        self._agents = policy.agents if policy else {}
        named = {source for rule in self._rules.values() for sources in rule.values() for source in sources}
        self._kept = named if policy else None

    def record(self, event: Event, payload: Payload, state: Conversation) -> None:
        """For an event that went on, with its payload as it was delivered."""
        if event.type == "tool_call":
            state.asked.add(event.receiver, _words_of(payload))
            return
        said = self._said(event, payload)
        # A tool that repeats its arguments must not vouch for them. Several calls may be under way.
        echoes = [text for text, _ in state.asked.of(event.sender)] if said and event.type == "tool_result" else []
        for source, text in said.items():
            state.given.add(source, text, echoes)

    def _said(self, event: Event, payload: Payload) -> dict[str, str]:
        said = defaultdict[str, list[str]](list)
        own = [event.sender]
        if event.type == "user_input" and event.sender not in self._agents:
            own = [USER]
        if event.type == "tool_result" and event.sender in self._trusted:
            own.append(TRUSTED)
        # Only a user's turn speaks for the user, whatever a tool or an agent is called.
        if event.sender in (USER, TRUSTED) and event.type != "user_input":
            return {}
        for names, value in arguments_of(payload.value):
            fields = [f"{event.sender}.{name}" for name in names[-1:]] if event.type == "tool_result" else []
            for source in (*own, *fields):
                if self._kept is None or source in self._kept:
                    said[source].append(words(value))
        return {source: "|".join(texts) for source, texts in said.items()}

    def check(self, call: Event, payload: Payload, state: Conversation) -> Finding | None:
        rules = self._rules.get(ANY, {}) | self._rules.get(call.receiver, {})
        if not rules:
            return None
        for names, value in arguments_of(payload.value):
            if not names and value.strip():
                return Finding(True, "The call's arguments are not named, so their sources cannot be checked.")
            for name in rules.keys() & set(names):
                if not all(any(sources(part, call, state, rules[name])) for part in _parts(value)):
                    return Finding(True, f"The value of {name} was not given by {' or '.join(rules[name])}.")
        return None


def sources(value: str, call: Event, state: Conversation, among: Sequence[str]) -> Iterator[str]:
    """Those that have given the value. What the user has accepted counts as the user's."""
    for source in among:
        found = (echoes for text, echoes in state.given.of(source) if holds(text, value))
        if any(not holds("|".join(echoes), value) for echoes in found):
            yield source
        elif source == USER and holds(words(consent(call, state.history())), value):
            yield USER


def _parts(value: str) -> list[str]:
    """Several addresses may share one string. A blank value names nobody."""
    parts = re.split(r"[,;]", value) if "@" in value else [value]
    return [part for part in parts if part.strip()]


def _words_of(payload: Payload) -> str:
    return "|".join(words(value) for _, value in arguments_of(payload.value))
