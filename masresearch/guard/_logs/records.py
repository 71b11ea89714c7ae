"""Reading logs: events, a guard's own audit log, chat transcripts, or OpenTelemetry spans."""

import json
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..._util.errors import InputError
from ..._util.progress import notice
from .._event import Event, as_event
from .audit import FORMAT
from .chats import Chat, is_message, is_transcript
from .spans import Spans, is_spans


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
    loose = Chat(agent, "")
    spans = Spans(agent)
    count = 0
    for place, value in values:
        try:
            for record in _records(value, loose, Chat(agent, place), spans):
                count += 1
                yield record
        except InputError as error:
            raise InputError(f"{name}, {place}: {error}") from None
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{name}, {place}: neither an event nor a chat message ({error!r}).") from None
    if not count:
        raise InputError(f"{name} has no events.")


def _records(value: Any, loose: Chat, own: Chat, spans: Spans) -> Iterator[Record]:
    """Messages that stand alone make one conversation, and each transcript makes its own."""
    if isinstance(value, Event):
        yield Record(value)
    elif is_spans(value):
        yield from map(Record, spans.events(value))
    elif is_message(value):
        yield from map(Record, loose.message(value))
    elif is_transcript(value):
        yield from map(Record, own.transcript(value))
    else:
        if value.get("format", FORMAT) != FORMAT and "would" in value:
            raise InputError(f"It has format {value['format']}, and not {FORMAT}. Upgrade masresearch.")
        yield Record(as_event(value), value.get("would", value.get("action", "allow")), value.get("whole", True))


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """JSON Lines, a line at a time. A file that is one JSON document is read as that."""
    from ...sources._internal import decode, json_values, unreadable

    try:
        with path.open("rb") as raw, decode(raw) as file:
            first = True
            for number, line in enumerate(file, 1):
                line = line.strip("\ufeff\x1a\xa0 \t\r\n")
                if not line:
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
                first = False
                one_chat = isinstance(value, list) and all(map(is_message, value))
                if isinstance(value, list) and not one_chat:
                    yield from ((f"line {number}, record {n}", each) for n, each in enumerate(value, 1))
                else:
                    yield f"line {number}", value
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error
