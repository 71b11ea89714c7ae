"""What a policy would have done to a log."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .._enforcer import Enforcer
from .._event import Finding, Verdict
from .records import Record, read

_LOST = Finding(True, "The payload was too large to log.")


def replay(guard: Enforcer, log: str | Path | Iterable[Any], agent: str = "") -> Iterator[dict[str, Any]]:
    """What a guard would do to a log. Its own memory and audit log are left alone, and nobody is asked.

    Args:
        guard: The guard to try.
        log: A file or a list of events, audit records, chat transcripts or OpenTelemetry spans.
        agent: The name of a transcript's assistant. By default it is the policy's first agent.

    Returns:
        For each event, its `action` and `reasons`, what it `was` in the log, and whether that has `changed`. After
        a redaction there are also the `payload` to deliver and the `cuts`. Later events are still those of the log.
    """
    for number, (record, verdict) in enumerate(verdicts(guard, log, agent), 1):
        event = record.event
        about = {
            "type": event.type,
            "sender": event.sender,
            "receiver": event.receiver,
            "conversation": event.conversation,
        }
        outcome: dict[str, Any] = {
            "action": verdict.action,
            "reasons": verdict.reasons,
            "would": verdict.would,
            "was": record.was,
        }
        if verdict.cuts:
            outcome["cuts"] = [cut._asdict() for cut in verdict.cuts]
        if verdict.redacted:
            outcome["payload"] = verdict.payload
        yield {"event": number, **about, **outcome, "changed": verdict.would != record.was}


def verdicts(guard: Enforcer, log: Any, agent: str = "") -> Iterator[tuple[Record, Verdict]]:
    twin = Enforcer(guard.policy, guard._experts, replaying=True)
    for record in read(log, agent or next(iter(guard.policy.agents), "assistant")):
        if record.whole:
            yield record, twin.check(record.event)
        else:
            yield record, twin._verdict([("limits", "block", _LOST)])
