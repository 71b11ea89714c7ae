"""What a policy would have done to a log."""

from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._event import Finding, Verdict
from ._memory import CONVERSATIONS, Recent
from ._records import Record, read
from ._rules import Rules
from ._tools import Tools

if TYPE_CHECKING:
    from ._guard import Guard


_LOST = Finding(True, "The payload was too large to log.")


def replay(guard: "Guard", log: str | Path | Iterable[Any], agent: str = "") -> Iterator[dict[str, Any]]:
    """For each event: its `action` and `reasons`, what it `was` in the log, and whether that has `changed`.

    The guard's own memory and audit log are left alone, and nobody is asked. `agent` names the assistant of a chat
    transcript; by default it is the policy's first agent.
    """
    for number, (record, verdict) in enumerate(verdicts(guard, log, agent), 1):
        event = record.event
        about = {
            "type": event.type,
            "sender": event.sender,
            "receiver": event.receiver,
            "conversation": event.conversation,
        }
        outcome = {"action": verdict.action, "reasons": verdict.reasons, "would": verdict.would, "was": record.was}
        yield {"event": number, **about, **outcome, "changed": verdict.would != record.was}


def verdicts(guard: "Guard", log: Any, agent: str = "") -> Iterator[tuple[Record, Verdict]]:
    twin = copy(guard)
    twin._conversations, twin._tools, twin._rules = Recent(CONVERSATIONS), Tools(guard.policy), Rules(guard.policy)
    twin._log = twin._confirm = None
    # What follows an event in a log was written after it, so it stays in the history even if it is now stopped.
    twin._replaying = twin._rules.content.reads_masks = True
    for record in read(log, agent or next(iter(guard.policy.agents), "assistant")):
        if record.whole:
            yield record, twin.check(record.event)
        else:
            yield record, twin._verdict([("limits", "block", _LOST)])
