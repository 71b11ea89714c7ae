"""What a model can be asked, and its reply."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

Turns = tuple[tuple[str, str], ...]
LEAST_MASS = 0.01  # of a model's probability that must fall on the choices, or its scores are noise


class Choose(NamedTuple):
    """A call that asks how likely each of some replies is, if decoding is held to them.

    Attributes:
        prompt: The text to send.
        choices: The possible replies. A served model takes at most 26.
    """

    prompt: str
    choices: tuple[str, ...]

    @property
    def before(self) -> Turns:
        """The turns before the prompt, as in `Generate`. There are some only where a role has a system prompt."""
        return ()


class _ChooseAfter(Choose):
    """A `Choose` with earlier turns. They are no third field, as users' code unpacks a `Choose` into two."""

    _before: Turns

    def __new__(cls, prompt: str, choices: tuple[str, ...], before: Turns) -> Self:
        call = super().__new__(cls, prompt, choices)
        call._before = before
        return call

    @property
    def before(self) -> Turns:
        return self._before

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "before": self.before, **changes})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self, self.before)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choose) and (*self, self.before) == (*other, other.before)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((*self, self.before))

    def __repr__(self) -> str:
        return f"Choose(prompt={self.prompt!r}, choices={self.choices!r}, before={self.before!r})"


class Weigh(Choose):
    """A `Choose` whose reply's `state` holds the share of the model's probability that fell on the choices."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weigh) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((*self, "weigh"))


class Generate(NamedTuple):
    """A call for free text.

    Attributes:
        prompt: The text to send.
        max_tokens: Of the reply. Any thinking comes on top.
        temperature: At 0, decoding is greedy.
        sample: Names the draw. At a temperature above 0, two samples of one prompt are independent.
        before: The turns before the prompt, each as a role (system, user or assistant) and a text.
    """

    prompt: str
    max_tokens: int = 32
    temperature: float = 0.0
    sample: str = ""
    before: tuple[tuple[str, str], ...] = ()


class WithTools(Generate):
    """A served model's next message, with tools on offer. The reply's text is JSON, with its `text` and `calls`."""

    @classmethod
    def of(cls, messages: list[dict[str, Any]], functions: list[dict[str, Any]], max_tokens: int) -> Self:
        fields = {"messages": messages, "tools": [{"type": "function", "function": each} for each in functions]}
        # No plain call has this role, so none shares its key in a cache.
        return cls(whole(json.dumps(fields, ensure_ascii=False)), max_tokens, before=(("tools", ""),))


class Read(NamedTuple):
    """The mean hidden state over a prompt's tokens, in the middle layer (of the encoder, if there is one)."""

    prompt: str
    before: Turns = ()


Call = Choose | Generate | Read
_Kind = TypeVar("_Kind", bound=Call)


def with_system(call: _Kind, system: str) -> _Kind:
    """The call under a system prompt, which goes ahead of any that it has. An empty one changes nothing."""
    if not system:
        return call
    before = call.before
    if before and before[0][0] == "system":
        system = f"{system}\n\n{before[0][1]}"
        before = before[1:]
    kept: Any = _ChooseAfter(call.prompt, call.choices, ()) if isinstance(call, Choose) else call
    return kept._replace(before=(("system", system), *before))


class Reply(NamedTuple):
    """What a model gave for one call.

    Attributes:
        text: What was generated, or the likeliest choice.
        probabilities: One for each choice. They sum to 1. There are none if the model wanted none of the choices.
        tokens: Those read and those written, thinking included.
        seconds: The call's share of its batch's time, when it was first made.
        cut: Whether the text ran into `max_tokens`.
        state: The hidden state, in the reply to a probe's call.
        written: Those of the `tokens` that were generated, if that is known.
    """

    text: str
    probabilities: tuple[float, ...] = ()
    tokens: int = 0
    seconds: float = 0.0
    cut: bool = False
    state: tuple[float, ...] = ()
    written: int = 0


def chosen(call: Choose, chances: Sequence[float]) -> Reply:
    """The reply to a choice, from the probability that the model gave to each."""
    mass = math.fsum(chances)
    state = (mass,) if isinstance(call, Weigh) else ()
    if mass < LEAST_MASS:
        return Reply("", state=state)
    best = max(range(len(chances)), key=chances.__getitem__)
    return Reply(call.choices[best], tuple(chance / mass for chance in chances), state=state)


def turns(call: Call) -> list[dict[str, str]]:
    return [{"role": role, "content": whole(text)} for role, text in (*call.before, ("user", call.prompt))]


def whole(text: str) -> str:
    """Half of a surrogate pair, as a reply that was cut inside an emoji has, can be neither sent nor saved."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class CallError(RuntimeError):
    """A call failed, after any retries. It is never cached, and never graded."""
