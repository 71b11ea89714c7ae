"""The audit log: JSON Lines, appended in one write each, so that a killed process loses no verdict that it acted on."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..._util.errors import InputError
from .._checks.content import Content
from .._event import Event, Verdict
from .._payload import Payload, TooLarge

FORMAT = 1


class AuditLog:
    def __init__(self, path: Path, content: Content) -> None:
        self._path = path.resolve()
        self._content = content
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise InputError(f"Cannot write the audit log {path}: {error.strerror}.") from error

    def write(self, event: Event, payload: Payload | None, verdict: Verdict) -> None:
        record: dict[str, Any] = {"format": FORMAT, "time": datetime.now(UTC).isoformat(timespec="milliseconds")}
        record |= {"type": event.type, "sender": event.sender, "receiver": event.receiver}
        record |= {"conversation": event.conversation, "action": verdict.action, "would": verdict.would}
        record["approved"] = verdict.approved
        try:
            record["reasons"] = self._content.masked(verdict.reasons)  # a user's own check may quote the payload
            if verdict.cuts:
                record["cuts"] = [self._content.masked(cut._asdict()) for cut in verdict.cuts]
            context = self._content.masked(Payload(event.context).value) if event.context else {}
            record |= {
                "context": context,
                "payload": payload and self._content.masked(payload.value),
                "whole": bool(payload),
            }
        except (TooLarge, TimeoutError, RecursionError):  # what cannot be masked is not written
            record |= {"payload": None, "whole": False}
        self._append(json.dumps(record).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        """Opened for each line, so that the file can be rotated."""
        with open(os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if line and size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line  # after a line that a crash has torn
            while line:
                line = line[file.write(line) :]
