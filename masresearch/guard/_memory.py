"""What a guard remembers of conversations. Every store has a limit, and drops its oldest entries first."""

import threading
from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from ._event import Event

CONVERSATIONS = 10_000
EVENTS = 50
CHARACTERS = 2_000
_PER_SOURCE = 100_000  # characters
Value = TypeVar("Value")


class Recent(Generic[Value]):
    """A thread-safe dictionary that keeps the `size` entries that were used last."""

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
            if keep:
                value = self._entries.get(key, value)
            self._entries[key] = value
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
            return value

    def pop(self, key: Any) -> Value | None:
        with self._lock:
            return self._entries.pop(key, None)


class SourceText(NamedTuple):
    text: str
    echoes: Sequence[str] = ()
    """What it holds and does not vouch for: the arguments that a tool may merely repeat, or what a user forbids."""


class SourceTexts:
    """The latest texts of each source. The last one is kept however long it is."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_source = dict[str, deque[SourceText]]()
        self._cut_short = set[str]()

    def add(self, name: str, text: str, echoes: Sequence[str] = ()) -> None:
        with self._lock:
            kept = self._by_source.pop(name, deque())
            self._by_source[name] = kept  # now it is the newest
            kept.append(SourceText(text, echoes))
            while len(kept) > 1 and (len(kept) > 4 * EVENTS or sum(len(each.text) for each in kept) > _PER_SOURCE):
                kept.popleft()
                self._cut_short.add(name)
            if len(self._by_source) > 20 * EVENTS:
                del self._by_source[next(iter(self._by_source))]

    def of(self, name: str) -> list[SourceText]:
        with self._lock:
            return list(self._by_source.get(name, ()))

    def has_lost(self, name: str) -> bool:
        """Whether an earlier text of this source was dropped."""
        return name in self._cut_short

    def names(self) -> list[str]:
        with self._lock:
            return list(self._by_source)


class Conversation:
    """The guard's memory of one conversation.

    Attributes:
        approvals: The hashes of events that a person has approved in advance.
        seen: What adapters remember, such as verdicts on turns that a framework sends to its model again and again.
        given: For provenance, what each source has said.
        asked: For provenance, the arguments that each tool was called with.
        read: For provenance, the texts that vouch for values and those that cast doubt on them.
        misled: For provenance, the tools that were last called with a value from free text.
        has_read_prose: Whether an untrusted text has had words enough to give an order.
        notices: The guard's own latest notices, which an agent may quote.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        # The user's turns are kept apart, so that a long run of tool calls cannot push out what the user asked for.
        self._turns = deque[tuple[int, Event]](maxlen=EVENTS)
        self._others = deque[tuple[int, Event]](maxlen=EVENTS)
        self._notes = deque[tuple[str, str]](maxlen=EVENTS)
        self.approvals: Recent[bool] = Recent(EVENTS)
        self.seen: Recent[Any] = Recent(20 * EVENTS)
        self.given = SourceTexts()
        self.asked = SourceTexts()
        self.read = SourceTexts()
        self.misled: Recent[str] = Recent(20 * EVENTS)
        self.has_read_prose = False
        self.notices: tuple[str, ...] = ()

    def add(self, event: Event, text: str) -> None:
        if len(text) > CHARACTERS:
            text = f"{text[: CHARACTERS // 2]} … {text[-CHARACTERS // 2 :]}"
        is_turn = event.type == "user_input"
        with self._lock:
            # After a hand-off the next agent is shown the same turn, which must not count twice.
            if is_turn and any(turn.payload == text and turn.receiver != event.receiver for _, turn in self._turns):
                return
            self._count += 1
            kept = self._turns if is_turn else self._others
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
