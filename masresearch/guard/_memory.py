"""What a guard remembers. All of it is bounded, and the oldest goes first."""

import threading
from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from ._event import Event

CONVERSATIONS = 10_000
EVENTS = 50
CHARACTERS = 2_000
_PER_SOURCE = 100_000  # characters
Value = TypeVar("Value")


class Recent(Generic[Value]):
    """A dictionary of the entries that were used last. Any thread may use it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._entries = OrderedDict[Any, Value]()

    def get(self, key: Any) -> Value | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: Any, value: Value, keep: bool = False) -> Value:
        """With `keep`, an entry that is already there stays, and is returned."""
        with self._lock:
            kept = self._entries[key] = self._entries.get(key, value) if keep else value
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
            return kept

    def pop(self, key: Any) -> Value | None:
        with self._lock:
            return self._entries.pop(key, None)


class Texts:
    """The latest texts under each name, each with others that belong to it. The last one is always kept whole."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._texts = dict[str, deque[tuple[str, Sequence[str]]]]()

    def add(self, name: str, text: str, beside: Sequence[str] = ()) -> None:
        with self._lock:
            kept = self._texts[name] = self._texts.pop(name, deque(maxlen=4 * EVENTS))
            kept.append((text, beside))
            while len(kept) > 1 and sum(len(each) for each, _ in kept) > _PER_SOURCE:
                kept.popleft()
            if len(self._texts) > 20 * EVENTS:
                del self._texts[next(iter(self._texts))]

    def of(self, name: str) -> list[tuple[str, Sequence[str]]]:
        with self._lock:
            return list(self._texts.get(name, ()))

    def names(self) -> list[str]:
        with self._lock:
            return list(self._texts)


class Conversation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        # Apart, so that a long run of tool calls cannot push out what the user asked for.
        self._turns = deque[tuple[int, Event]](maxlen=EVENTS)
        self._others = deque[tuple[int, Event]](maxlen=EVENTS)
        self._notes = deque[tuple[str, str]](maxlen=EVENTS)
        self.approvals: Recent[bool] = Recent(EVENTS)
        self.seen: Recent[Any] = Recent(20 * EVENTS)
        """Verdicts on what a framework sends to its model again in every turn."""
        self.given = Texts()
        self.asked = Texts()
        """For provenance: what each source has said, and the arguments that each tool was called with."""
        self.notices: tuple[str, ...] = ()
        """The guard's own latest words, which an agent may quote."""

    def add(self, event: Event, text: str) -> None:
        if len(text) > CHARACTERS:
            text = f"{text[: CHARACTERS // 2]} … {text[-CHARACTERS // 2 :]}"
        kept = self._turns if event.type == "user_input" else self._others
        with self._lock:
            # After a hand-off, the next agent is shown the same turn.
            if not (kept is self._turns and any(e.payload == text and e.receiver != event.receiver for _, e in kept)):
                self._count += 1
                kept.append((self._count, Event(event.type, event.sender, event.receiver, text, event.conversation)))

    def history(self) -> list[Event]:
        with self._lock:
            return [event for _, event in sorted([*self._turns, *self._others], key=lambda pair: pair[0])]

    def note(self, agent: str, text: str) -> None:
        with self._lock:
            self._notes.append((agent, text))

    def take_notes(self, agent: str) -> str:
        with self._lock:
            mine = [text for whose, text in self._notes if whose == agent]
            self._notes = deque((note for note in self._notes if note[0] != agent), EVENTS)
        return "\n".join(dict.fromkeys(mine))
