"""Reading logs: events, a guard's own audit log, or OpenAI-style chat transcripts."""

import json
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..._util.errors import InputError
from ..._util.progress import notice
from .._event import USER, Event, as_event
from .._payload import NOT_JSON, parsed
from .audit import FORMAT


class Record(NamedTuple):
    event: Event
    was: str = "allow"
    """The action that the log has for it. An event that was merely recorded went through."""
    whole: bool = True
    """False if the payload was too large to log."""


def read(log: str | Path | Iterable[Any], agent: str = "assistant") -> Iterator[Record]:
    """`agent` is the assistant's name in a chat transcript that gives none."""
    name = Path(log).name if isinstance(log, str | PathLike) else "the log"
    values = (
        _values(Path(log)) if isinstance(log, str | PathLike) else ((f"record {n}", v) for n, v in enumerate(log, 1))
    )
    loose, count = _Chat(agent, ""), 0
    for place, value in values:
        try:
            for record in _records(value, loose, _Chat(agent, place)):
                count += 1
                yield record
        except InputError as error:
            raise InputError(f"{name}, {place}: {error}") from None
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{name}, {place}: neither an event nor a chat message ({error!r}).") from None
    if not count:
        raise InputError(f"{name} has no events.")


def _records(value: Any, loose: "_Chat", own: "_Chat") -> Iterator[Record]:
    if isinstance(value, Event):
        yield Record(value)
    elif isinstance(value, Mapping) and "role" in value:
        yield from map(Record, loose.events(value))
    elif isinstance(value, list) or "messages" in value or "traj" in value:
        for tool in () if isinstance(value, list) else value.get("tools") or ():
            described = tool.get("function", tool)
            yield Record(Event("tool_registration", described["name"], own.agent, described, own.name))
        for message in value if isinstance(value, list) else value.get("messages") or value.get("traj") or ():
            yield from map(Record, own.events(message))
    else:
        if value.get("format", FORMAT) != FORMAT and "would" in value:
            raise InputError(f"It has format {value['format']}, and not {FORMAT}. Upgrade masresearch.")
        yield Record(as_event(value), value.get("would", value.get("action", "allow")), value.get("whole", True))


class _Chat:
    def __init__(self, agent: str, name: str) -> None:
        self.agent, self.name, self._tools = agent, name, dict[Any, str]()

    def events(self, message: Mapping[str, Any]) -> Iterator[Event]:
        role, content = message["role"], message.get("content")
        if isinstance(content, list) and all(isinstance(part, Mapping) and "text" in part for part in content):
            content = "".join(part["text"] for part in content)
        if role == "user":
            yield Event("user_input", USER, self.agent, content, self.name)
        elif role in ("tool", "function"):
            tool = self._tools.get(message.get("tool_call_id")) or message.get("name") or "unknown tool"
            yield Event("tool_result", tool, self.agent, content, self.name)
        elif role == "assistant":
            self.agent = message.get("name") or self.agent
            if content:
                yield Event("agent_response", self.agent, USER, content, self.name)
            older = [{"function": message["function_call"]}] if message.get("function_call") else []
            for call in message.get("tool_calls") or older:
                tool = self._tools[call.get("id")] = call["function"]["name"]
                yield Event("tool_call", self.agent, tool, arguments(call["function"].get("arguments")), self.name)
        elif role not in ("system", "developer"):
            raise InputError(f"Unknown role {role!r}.")


def arguments(given: Any) -> Any:
    """A call's arguments as data, if they are JSON."""
    try:
        data = parsed(given) if isinstance(given, str) else given
    except ValueError:
        return given
    return given if data is NOT_JSON else data


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """JSON Lines, a line at a time. A file that is one JSON document is read as that."""
    from ...sources._internal import decode, json_values, unreadable

    try:
        with path.open("rb") as raw, decode(raw) as file:
            first = True
            for number, line in enumerate(file, 1):
                if not (line := line.strip("\ufeff\x1a\xa0 \t\r\n")):
                    continue
                try:
                    value = json.loads(line, strict=False)
                except (ValueError, RecursionError) as error:
                    if line.startswith('{"format": 1, "time"'[: len(line)]) and len(line) > 1:
                        notice(f"{path.name}, line {number} was torn by a crash, and is left out.")
                        continue
                    if not first:
                        raise InputError(f"{path.name}, line {number}: not valid JSON ({error}).") from None
                    yield from ((f"record {n}", v) for n, v in enumerate(json_values(f"{line}\n", file, path.name), 1))
                    return
                first, one_chat = (
                    False,
                    isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value),
                )
                if isinstance(value, list) and not one_chat:
                    yield from ((f"line {number}, record {n}", each) for n, each in enumerate(value, 1))
                else:
                    yield f"line {number}", value
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error
