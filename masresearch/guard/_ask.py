"""Asking a person."""

import json
import sys
import threading

from ._event import Event, Verdict
from ._payload import Payload

_ONE_AT_A_TIME = threading.Lock()


def printable(text: str) -> str:
    """Escapes control characters. They could repaint the terminal, and hide what is being shown."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def ask(event: Event, verdict: Verdict) -> bool:
    """A `confirm` for a terminal or a notebook. It shows the `event` and the `verdict`, and only y or yes approves.

    With nobody to ask, the answer is no.
    """
    if not (sys.stdin and sys.stdin.isatty()) and "ipykernel" not in sys.modules:
        return False
    lines = [
        f"{event.type} from {event.sender} to {event.receiver}:",
        json.dumps(Payload(event.payload).value, ensure_ascii=False),
    ]
    shown = [printable(line) for line in [*lines, *verdict.reasons]]
    with _ONE_AT_A_TIME:
        try:
            return input("\n".join([*shown, "Allow it, once? [y/N] "])).strip().lower() in ("y", "yes")
        except (EOFError, NotImplementedError):  # the second is a notebook that runs with no front end
            return False
