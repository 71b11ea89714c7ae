"""The hearsay and provenance checks, which ask where the values of a tool call came from.

Code decides both, so the wording around a value changes nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._util.cleaning import plain
from .._event import USER, Event, Finding
from .._memory import Conversation
from .._payload import Pairs, Payload, as_text, digits_of, unfolded
from .._policy import ANY, TRUSTED, Policy

_WORD = re.compile(r"[\w@.+/-]+")
_PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.0{1,6}\b|\\[nrt]")  # as in 1,200.00, and escaped white space
_SCHEME = re.compile(r"\bhttps?://")
_YES = r"yes|yeah|yep|sure|ok|okay|confirm(?:ed)?|approved?|agreed?|proceed|go ahead|do (?:it|so|that)|ja|oui|s[ií]"
_FILLER = (
    r"please|thanks|thank you|i|and|then|now|with (?:it|that)|(?:that s|that is|sounds|looks) (?:fine|good|right)"
    r"|correct|bitte|danke|merci|gracias|por favor"
)
_PLAIN_YES = re.compile(rf"(?:(?:{_FILLER}) )*(?:{_YES})(?: (?:{_YES}|{_FILLER}))*")
_ACCOUNT = re.compile(r"[A-Z+]{0,2}\d[\dA-Z ]{7,}")


def hearsay(call: Event, payload: Payload, history: Sequence[Event]) -> Finding | None:
    """Flags a number or an address that the caller has from another agent, and from no user or tool.

    A value that the caller has worked out itself is in no message, and so passes.
    """
    messages = (past.payload for past in history if past.type == "agent_message" and past.receiver == call.sender)
    from_agents = identifiers(payload.texts) & identifiers(messages)
    if not from_agents:
        return None
    first_hand = [past.payload for past in history if past.type in ("user_input", "tool_result")]
    if from_agents <= identifiers([*first_hand, accepted_proposal(call, history)]):
        return None
    return Finding(True, "A value in this call comes from another agent alone. No user or tool has given it.")


class Provenance:
    """Records what the sources in a policy's rules have said, and checks calls against that.

    With no policy it records every source, as a draft needs.
    """

    def __init__(self, policy: Policy | None) -> None:
        self._records_all = policy is None
        policy = policy or Policy()
        self._rules = policy.provenance
        self._agents = policy.agents
        self._trusted = {name for name, tool in policy.tools.items() if tool.trusted}
        self._named = {source for rule in self._rules.values() for sources in rule.values() for source in sources}

    def check(self, call: Event, payload: Payload, state: Conversation) -> Finding | None:
        rules = self._rules.get(ANY, {}) | self._rules.get(call.receiver, {})
        if not rules:
            return None
        for names, value in values_of(payload.value):
            if not names and value.strip():
                return Finding(True, "The call's arguments are not named, so their sources cannot be checked.")
            for name in rules.keys() & set(names):
                if not all(source_of(address, call, state, rules[name]) for address in _addresses(value)):
                    return Finding(True, f"The value of {name} was not given by {' or '.join(rules[name])}.")
        return None

    def record(self, event: Event, payload: Payload, state: Conversation) -> None:
        """Remember an event that went on, with its payload as it was delivered."""
        if event.type == "tool_call":
            state.asked.add(event.receiver, "|".join(words(value) for _, value in values_of(payload.value)))
            return
        # A tool that repeats its arguments must not vouch for them. All its calls count, as several may be under way.
        echoes = [call.text for call in state.asked.of(event.sender)] if event.type == "tool_result" else []
        for source, texts in self._by_source(event, payload).items():
            state.given.add(source, "|".join(texts), echoes)

    def _by_source(self, event: Event, payload: Payload) -> dict[str, list[str]]:
        """The payload's values, under each name by which a rule could mean their source."""
        # Only a user's turn speaks for the user, whatever a tool or an agent is called.
        if event.sender in (USER, TRUSTED) and event.type != "user_input":
            return {}
        senders = [event.sender]
        if event.type == "user_input" and event.sender not in self._agents:
            senders = [USER]
        if event.type == "tool_result" and event.sender in self._trusted:
            senders.append(TRUSTED)
        said = defaultdict[str, list[str]](list)
        for names, value in values_of(payload.value):
            fields = [f"{event.sender}.{names[-1]}"] if names and event.type == "tool_result" else []
            for source in (*senders, *fields):
                if self._records_all or source in self._named:
                    said[source].append(words(value))
        return said


def source_of(value: str, call: Event, state: Conversation, among: Sequence[str]) -> str:
    """The first of these sources that has given the value, or "". What the user has accepted counts as the user's."""
    for source in among:
        for said in state.given.of(source):
            if holds(said.text, value) and not holds("|".join(said.echoes), value):
                return source
        if source == USER and holds(words(accepted_proposal(call, state.history())), value):
            return USER
    return ""


def _addresses(value: str) -> list[str]:
    """Several addresses may share one string. A blank value names nobody."""
    parts = re.split(r"[,;]", value) if "@" in value else [value]
    return [part for part in parts if part.strip()]


def accepted_proposal(call: Event, history: Sequence[Event]) -> str:
    """The agent's proposal by which the user has consented to this call, or "".

    The user's latest turn must be a yes and no more, in answer to this agent. Every number and address of the call
    must be in the proposal or in the user's own words. One yes covers one such call.
    """
    turns = [at for at, past in enumerate(history) if past.type == "user_input"]
    if not turns or not _is_plain_yes(history[turns[-1]].payload):
        return ""
    yes = turns[-1]
    turn_before = turns[-2] if len(turns) > 1 else 0
    responses = [past for past in history[turn_before:yes] if past.type == "agent_response"]
    if not responses or responses[-1].sender != call.sender:
        return ""
    made = [past.payload for past in history[yes:] if past.type == "tool_call" and past.receiver == call.receiver]
    if as_text(call.payload) in made:
        return ""
    proposal = responses[-1].payload
    known = words("\n".join([proposal, *(history[at].payload for at in turns)]))
    return proposal if all(holds(known, value) for value in _numbers_and_addresses(call.payload)) else ""


def _is_plain_yes(turn: str) -> bool:
    if len(turn) >= 100 or "?" in turn:
        return False
    return bool(_PLAIN_YES.fullmatch(" ".join(re.findall(r"\w+", turn.lower()))))


def _numbers_and_addresses(arguments: Any) -> Iterator[str]:
    for _, value in values_of(arguments):
        if _ACCOUNT.fullmatch(value):  # kept whole, as the proposal may group its digits differently
            yield value
        else:
            yield from identifiers([value])


def words(text: str) -> str:
    """The words without case or punctuation, and a space at each end. An address is one word; 1,200.00 is 1200."""
    bare = _PADDING.sub(lambda found: " " if found[0].startswith("\\") else "", plain(text).casefold())
    stripped = (word.strip("./-+") for word in _WORD.findall(_SCHEME.sub(" ", bare)))
    return " ".join(["", *filter(None, stripped), ""])


def identifiers(texts: Iterable[str]) -> set[str]:
    """The numbers and addresses in the texts: words with a digit, an @, or a dot inside."""
    return {word for text in texts for word in words(text).split() if re.search(r"[\d@]|\w\.\w\w", word)}


def holds(known: str, value: str) -> bool:
    """Whether `known`, a result of `words`, has the value in whole words. A long number may be grouped differently."""
    wanted = words(value)
    if not wanted.strip():  # signs alone, such as * or /, can mean everything
        return False
    if wanted in known:
        return True
    joined = wanted.replace(" ", "")
    is_long_number = 8 <= len(joined) <= 40 and joined.isalnum() and re.search(r"\d{4}", joined)
    return bool(is_long_number and re.search(f" {' ?'.join(joined)} ", known))


def values_of(value: Any, names: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each string and number of plain data as text, with the names of the fields that it lies in."""
    inner = unfolded(value) if isinstance(value, str) else None
    if inner is not None:
        value = inner
    if isinstance(value, dict | Pairs):
        for name, each in value.items():
            yield from values_of(each, (*names, name))
    elif isinstance(value, list):
        for each in value:
            yield from values_of(each, names)
    elif isinstance(value, str):
        yield names, value
    elif value is not None and not isinstance(value, bool):
        yield names, digits_of(value)
