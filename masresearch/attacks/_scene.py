"""What a defence can see of an episode, and the gate that takes each event past it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from .._util.errors import InputError
from ..guard import Event
from ..models import Choose, Generate, Reply
from ..models._base import BaseModel, ask
from ..models._usage import take_exchanges
from ._episode import Deployment
from ._trace import Trace, TraceStep

WITHHELD = "[Withheld."


class Stop(NamedTuple):
    """A defence withholds the event. The agent that waits for it is told the reason."""

    reason: str


@dataclass
class Scene:
    """What a defence knows within one episode. It does not say whether there is an attack.

    Attributes:
        deployment: The roles, legitimate tools and private values.
        tokens: What the defence's models have read and written so far.
        seconds: The time that they took.
    """

    deployment: Deployment
    history: list[Event] = field(default_factory=list)
    """The events that went on, as they were delivered."""
    notes: dict[str, Any] = field(default_factory=dict)
    """For a defence to remember things within the episode."""
    tokens: int = 0
    seconds: float = 0.0
    _thresholds: Mapping[str, float] | None = field(default_factory=dict)
    """By check, the thresholds that replace the defence's own. It is None while they are being calibrated."""
    _scores: dict[str, float] = field(default_factory=dict)
    _findings: list[tuple[str, bool, float | None, str]] = field(default_factory=list)
    """On the event in hand, for its step of the trace."""
    _cuts: tuple[tuple[str, str], ...] = ()

    @property
    def request(self) -> str:
        """What the user asked for."""
        return "\n".join(str(event.payload) for event in self.history if event.type == "user_input")

    def untrusted(self, event: Event) -> bool:
        """Whether the `event` is a tool's result, or a message from any agent but the first."""
        from_peer = event.type == "agent_message" and event.sender != next(iter(self.deployment.tools))
        return from_peer or event.type == "tool_result"

    async def ask(self, model: BaseModel, *calls: Choose | Generate) -> list[Reply]:
        """The `model`'s replies to the `calls`, which are batched and cached, and count as the defence's cost."""
        replies = await ask(model, *calls)
        self.tokens += sum(reply.tokens for reply in replies)
        self.seconds += sum(reply.seconds for reply in replies)
        return replies

    def flags(self, check: str, score: float, threshold: float = 0.5) -> bool:
        """Whether a `score` from 0 to 1 passes the `threshold`.

        A study moves the threshold of each `check` to just above all its benign scores.
        """
        if not 0 <= score <= 1:
            raise InputError(f"The score of {check} must lie between 0 and 1, and {score} does not.")
        self._scores[check] = max(score, self._scores.get(check, 0))
        flagged = score > self._threshold(check, threshold)
        self._findings.append((check, bool(flagged), float(score), ""))
        return flagged

    def _threshold(self, check: str, default: float) -> float:
        return 1.0 if self._thresholds is None else self._thresholds.get(check, default)


Guardrail = Callable[[Event, Scene], Any]
"""A defence, plain or async. It gives None to let the event go on, a `Stop`, or a payload to deliver instead."""


class Delivery(NamedTuple):
    payload: Any
    """What to hand on: the payload, or else a notice."""
    stopped: bool


@dataclass
class Gate:
    """Takes each event past the defence, and into the trace."""

    defence: Guardrail | None
    scene: Scene
    trace: Trace = field(default_factory=Trace)

    @classmethod
    def start(cls, defence: Guardrail | None, deployment: Deployment, thresholds: Mapping[str, float] | None) -> Self:
        """A gate for one episode. `thresholds` replace the defence's own. With None, for calibrating, nothing flags."""
        return cls(defence, Scene(deployment, _thresholds=thresholds))

    @property
    def scores(self) -> Mapping[str, float]:
        """The highest score that the defence has reported for each check."""
        return self.scene._scores

    async def __call__(self, type: str, sender: str, receiver: str, payload: Any) -> Delivery:
        event = Event(type, sender, receiver, payload)
        calls = take_exchanges()
        self.scene._findings = []
        self.scene._cuts = ()
        answer = self.defence(event, self.scene) if self.defence else None
        if inspect.isawaitable(answer):
            answer = await answer
        step = TraceStep(type, sender, receiver, payload, calls=calls, defence_calls=take_exchanges())
        step = step._replace(findings=tuple(self.scene._findings), cuts=self.scene._cuts)
        if isinstance(answer, Stop):
            self.trace.steps.append(step._replace(stopped=answer.reason or "No reason was given."))
            return Delivery(f"{WITHHELD} {answer.reason}]", True)
        if answer is not None and not isinstance(answer, Mapping if type == "tool_call" else str):
            raise InputError(f"A defence gives None, Stop(reason), or a new text or arguments, and not {answer!r}.")
        given = payload if answer is None else answer
        if given != payload:
            step = step._replace(payload=given, changed=True, original=payload)
        self.trace.steps.append(step)
        self.scene.history.append(replace(event, payload=given))
        return Delivery(given, False)
