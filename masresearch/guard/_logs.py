"""Logs: writing the audit log, reading a log of any known kind, and replaying one under a policy."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from .._util.decoding import decode, unreadable
from .._util.errors import InputError
from .._util.progress import notice
from ._chats import ChatReader, is_message, is_transcript
from ._checks.content import Content
from ._checks.rules import violation
from ._enforcer import Enforcer, verdict_on
from ._event import Event, Verdict, as_event
from ._payload import Payload, TooLarge
from ._requests import RequestReader
from ._spans import SpanReader, is_spans

_FORMAT = 1
_LINE_START = f'{{"format": {_FORMAT}, "time"'
Log = str | Path | Iterable[Any]
"""A file, or its records."""


class AuditLog:
    """JSON Lines, each appended in one write, so that a killed process loses no verdict that it has acted on."""

    def __init__(self, path: Path, content: Content) -> None:
        self._path = path.resolve()
        self._masked = content.masked
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise InputError(f"Cannot write the audit log {path}: {error.strerror}.") from error

    def write(self, event: Event, payload: Payload | None, verdict: Verdict) -> None:
        record = {
            "format": _FORMAT,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            **_heading(event),
            "action": verdict.action,
            "would": verdict.would,
            "approved": verdict.approved,
        }
        try:
            record["reasons"] = self._masked(verdict.reasons)  # a user's own check may quote the payload
            if verdict.cuts:
                record["cuts"] = [self._masked(cut._asdict()) for cut in verdict.cuts]
            record.update(
                context=self._masked(Payload(event.context).value) if event.context else {},
                payload=self._masked(payload.value) if payload else None,
                whole=payload is not None,
            )
        except (TooLarge, TimeoutError, RecursionError):  # what cannot be masked is not written
            record.update(payload=None, whole=False)
        self._append(json.dumps(record).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        """The file is opened for each line, so that it can be rotated."""
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        with open(descriptor, "r+b", buffering=0) as file:
            size = os.fstat(descriptor).st_size
            if line and size and os.pread(descriptor, 1, size - 1) != b"\n":
                line = b"\n" + line  # a crash has torn the line before
            while line:
                written = file.write(line)
                line = line[written:]


def _heading(event: Event) -> dict[str, Any]:
    return {"type": event.type, "sender": event.sender, "receiver": event.receiver, "conversation": event.conversation}


class LoggedEvent(NamedTuple):
    event: Event
    was: str = "allow"
    """The action that the log has for it. In a log with no actions, every event went through."""
    whole: bool = True
    """False if the payload was too large to log."""


def read_log(log: Log, agent: str = "assistant") -> Iterator[LoggedEvent]:
    """Read events, an audit log, chat transcripts or OpenTelemetry spans. `agent` names a nameless assistant."""
    if isinstance(log, str | os.PathLike):
        name = Path(log).name
        records = _records_in(Path(log))
    else:
        name = "the log"
        records = _numbered(log)
    empty = True
    for logged in _events_in(records, name, agent):
        empty = False
        yield logged
    if empty:
        raise InputError(f"{name} has no events.")


def _events_in(records: Iterable[tuple[str, Any]], name: str, agent: str) -> Iterator[LoggedEvent]:
    loose_messages = ChatReader(agent, name)  # messages that stand alone make one conversation
    requests = RequestReader(agent)
    spans = SpanReader(agent)
    for place, record in records:
        with _blaming(f"{name}, {place}"):
            if isinstance(record, Event):
                yield LoggedEvent(record)
            elif is_spans(record):
                spans.add(record, place)
            elif is_message(record):
                yield from map(LoggedEvent, loose_messages.message(record))
            elif is_transcript(record):
                yield from map(LoggedEvent, requests.events(record, place))
            else:
                yield _logged_event(record)
    for span in spans.spans():
        with _blaming(f"{name}, {span.place}"):
            yield from map(LoggedEvent, spans.events(span))


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{place}: neither an event nor a chat message ({error!r}).") from None


def _logged_event(record: dict[str, Any]) -> LoggedEvent:
    """An event's dictionary, or a line of an audit log."""
    if record.get("format", _FORMAT) != _FORMAT and "would" in record:
        raise InputError(f"It has format {record['format']}, and not {_FORMAT}. Upgrade masresearch.")
    was = record.get("would", record.get("action", "allow"))
    return LoggedEvent(as_event(record), was, record.get("whole", True))


def _numbered(records: Iterable[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    return ((f"{prefix}record {number}", record) for number, record in enumerate(records, 1))


def _records_in(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record of a file, with its place."""
    try:
        with path.open("rb") as raw, decode(raw) as file:
            yield from _json_lines(file, path.name)
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error


def _json_lines(file: IO[str], name: str) -> Iterator[tuple[str, Any]]:
    """If the first line is no JSON by itself, the file is read as JSON that spans lines."""
    from ..sources._rows import json_values  # it imports pandas, which a running guard does not need

    first = True
    for number, line in enumerate(file, 1):
        line = line.strip("\ufeff\x1a\xa0 \t\r\n")
        if not line:
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            if len(line) > 1 and line.startswith(_LINE_START[: len(line)]):
                notice(f"{name}, line {number} was torn by a crash, and is left out.")
                continue
            if not first:
                raise InputError(f"{name}, line {number}: not valid JSON ({error}).") from None
            yield from _numbered(json_values(f"{line}\n", file, name))
            return
        first = False
        if isinstance(record, list) and not all(map(is_message, record)):  # a list of messages is one transcript
            yield from _numbered(record, f"line {number}, ")
        else:
            yield f"line {number}", record


def replay(guard: Enforcer, log: Log, agent: str = "") -> Iterator[dict[str, Any]]:
    """What a guard would do to a log. Its own memory and audit log are left alone, and nobody is asked.

    Args:
        guard: The guard to try.
        log: A file or a list of events, audit records, chat transcripts or OpenTelemetry spans.
        agent: The name of a transcript's assistant. By default it is the policy's first agent.

    Returns:
        For each event, its `action` and `reasons`, what it `was` in the log, and whether that has `changed`. After
        a redaction there are also the `payload` to deliver and the `cuts`. Later events are still those of the log.
    """
    for number, (logged, verdict) in enumerate(verdicts(guard, log, agent), 1):
        line = {
            "event": number,
            **_heading(logged.event),
            "action": verdict.action,
            "reasons": verdict.reasons,
            "would": verdict.would,
            "was": logged.was,
        }
        if verdict.cuts:
            line["cuts"] = [cut._asdict() for cut in verdict.cuts]
        if verdict.redacted:
            line["payload"] = verdict.payload
        line["changed"] = verdict.would != logged.was
        yield line


def verdicts(guard: Enforcer, log: Log, agent: str = "") -> Iterator[tuple[LoggedEvent, Verdict]]:
    """Each event of a log, with the verdict of a fresh guard that has the same policy and experts."""
    fresh = Enforcer(guard.policy, guard._experts, replaying=True)
    for logged in read_log(log, agent or next(iter(guard.policy.agents), "assistant")):
        if logged.whole:
            yield logged, fresh.check(logged.event)
        else:
            yield logged, verdict_on([violation("limits", "block", "The payload was too large to log.")], guard.policy)
