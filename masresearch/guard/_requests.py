"""Joins the records of a log into conversations, where each request repeats the history before it.

Read one by one, the ten requests of a conversation would count as ten conversations in a certificate.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from .._util.seeds import digest
from ._chats import ChatReader
from ._event import Event
from ._payload import arguments

_NAMES = ("conversation", "conversation_id", "session_id", "sessionId", "thread_id")
_ENVELOPES = ("request", "body", "response", "metadata", "requestMetadata")


def likeness(event: Event) -> str:
    """A hash by which an event is known when it comes again. A shortened history may not say whose a result is."""
    sender = "" if event.type == "tool_result" else event.sender
    return digest(event.type, sender, event.receiver, arguments(event.payload))


class Joined(NamedTuple):
    conversation: str
    known: int
    """How many events at the start of the history were in earlier ones."""


class Joiner:
    """Finds the conversation that a history belongs to. The histories that it has seen make a tree of beginnings."""

    def __init__(self) -> None:
        self._owners = dict[str, str]()  # the conversation of each beginning
        self._continued = set[str]()  # the beginnings that are not the end of their conversation
        self._keys = dict[str, list[str]]()  # the latest history of each conversation
        self._by_end = defaultdict[tuple[str, ...], set[str]](set)  # conversations, by their last two events

    def join(self, events: list[Event], otherwise: str, name: str = "") -> Joined:
        """A history that carries on no other starts the conversation `otherwise`. With a `name`, it belongs there."""
        history = [event for event in events if event.type != "tool_registration"]
        keys = [likeness(event) for event in history]
        beginnings = list(accumulate(keys, digest, initial=""))[1:]
        joined = self._by_beginning(history, beginnings, name) or self._by_overlap(keys, name)
        joined = joined or Joined(name or otherwise, 0)
        if joined.known < len(keys):
            conversation = joined.conversation
            for beginning in beginnings:
                self._owners.setdefault(beginning, conversation)
                self._owners[beginning + conversation] = conversation
            self._continued.update(beginnings[:-1], (beginning + conversation for beginning in beginnings[:-1]))
            self._by_end[tuple(self._keys.get(conversation, [])[-2:])].discard(conversation)
            self._by_end[tuple(keys[-2:])].add(conversation)
            self._keys[conversation] = keys
        return joined

    def _by_beginning(self, history: list[Event], beginnings: list[str], name: str) -> Joined | None:
        """It is a part of an earlier history, or carries one on, or has another answer to the same request.

        Two histories that only begin alike are two conversations, since many begin with the same greeting.
        """
        known = sum(beginning + name in self._owners for beginning in beginnings)
        if not known:
            return None
        last = beginnings[known - 1] + name
        spoken = [event.type in ("agent_response", "tool_call") for event in history]
        is_another_answer = any(spoken[:known]) and all(spoken[known:])
        if known == len(history) or last not in self._continued or is_another_answer:
            return Joined(self._owners[last], known)
        return None

    def _by_overlap(self, keys: list[str], name: str) -> Joined | None:
        """Its oldest messages have been dropped, so it begins with the end of an earlier history."""
        for known in reversed(range(2, len(keys))):
            for conversation in sorted(self._by_end.get(tuple(keys[known - 2 : known]), ())):
                if name in ("", conversation) and self._keys[conversation][-known:] == keys[:known]:
                    return Joined(conversation, known)
        return None


class RequestReader:
    """Reads transcripts, requests and responses, and gives each event once, in its conversation."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._joiner = Joiner()
        self._responses = dict[str, tuple[str, ChatReader]]()  # by id: the conversation, and its reader at that point
        self._tools = dict[tuple[str, str], str]()  # by conversation and tool: its latest registration

    def events(self, record: Any, place: str) -> Iterator[Event]:
        previous = _field(record, "previous_response_id")  # the server keeps the history, and the record has none
        name, reader = deepcopy(self._responses.get(previous, (previous, ChatReader(self._agent))))
        name = _field(record, *_NAMES) or name
        events = list(reader.transcript(record))
        conversation, known = Joined(name, 0) if previous else self._joiner.join(events, place, name)
        for part in _envelopes(record):
            if "output" in part and isinstance(part.get("id"), str):
                self._responses[part["id"]] = (conversation, reader)
        for event in events:
            if event.type == "tool_registration":
                version = likeness(event)
                is_new = self._tools.get((conversation, event.sender)) != version
                self._tools[conversation, event.sender] = version
            else:
                is_new = known <= 0
                known -= 1
            if is_new:
                yield replace(event, conversation=conversation)


def _envelopes(record: Any) -> Iterator[Mapping[str, Any]]:
    """The record, and the parts of it that may say which conversation it belongs to."""
    if isinstance(record, Mapping):
        yield record
        for key in _ENVELOPES:
            yield from _envelopes(record.get(key))


def _field(record: Any, *keys: str) -> str:
    for part in _envelopes(record):
        for key in keys:
            value = part.get(key)
            if isinstance(value, Mapping):
                value = value.get("id")
            if isinstance(value, str | int) and value != "":
                return str(value)
    return ""
