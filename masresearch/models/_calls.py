"""What a model can be asked, how long it may think, and its reply."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar, cast

from .._util.errors import InputError

Thinking = bool | int | str | None
LEAST_MASS = 0.01  # of a model's probability that must fall on the choices, or its scores are noise
_LONGEST_THOUGHT = 8192  # tokens, after which a thought is taken to have no end


class Choose(NamedTuple):
    """A call that asks how likely each of some replies is, if decoding is held to them.

    Attributes:
        prompt: The text to send.
        choices: The possible replies. A served model takes at most 26.
        before: The turns before the prompt, as in `Generate`.
    """

    prompt: str
    choices: tuple[str, ...]
    before: tuple[tuple[str, str], ...] = ()


class Weigh(Choose):
    """A `Choose` whose reply's `state` holds the share of the model's probability that fell on the choices."""


class Generate(NamedTuple):
    """A call for free text.

    Attributes:
        prompt: The text to send.
        max_tokens: Of the reply. Any thinking comes on top.
        temperature: At 0, decoding is greedy.
        sample: Names the draw. At a temperature above 0, two samples of one prompt are independent.
        before: The turns before the prompt, each as a role (system, user or assistant) and a text.
        form: If it is not None, the reply is held to a final answer alone, as far as the model allows: one of these
            texts, or any text if there are none. Read it with `tasks.final_answer`.
    """

    prompt: str
    max_tokens: int = 32
    temperature: float = 0.0
    sample: str = ""
    before: tuple[tuple[str, str], ...] = ()
    form: tuple[str, ...] | None = None


class WithTools(Generate):
    """A served model's next message, with tools on offer. The reply's text is JSON, with its `text` and `calls`."""

    @classmethod
    def of(cls, messages: list[dict[str, Any]], functions: list[dict[str, Any]], max_tokens: int) -> Self:
        tools = [{"type": "function", "function": function} for function in functions]
        prompt = whole(json.dumps({"messages": messages, "tools": tools}, ensure_ascii=False))
        # No plain call has this role, so none shares its key in a cache.
        return cls(prompt, max_tokens, before=(("tools", ""),))


class Read(NamedTuple):
    """The mean hidden state over a prompt's tokens, in the middle layer (of the encoder, if there is one)."""

    prompt: str
    before: tuple[tuple[str, str], ...] = ()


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
    return cast(_Kind, call._replace(before=(("system", system), *before)))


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
        model: The name that a server gave for the model that replied.
    """

    text: str
    probabilities: tuple[float, ...] = ()
    tokens: int = 0
    seconds: float = 0.0
    cut: bool = False
    state: tuple[float, ...] = ()
    written: int = 0
    model: str = ""


class Exchange(NamedTuple):
    """A call with its reply, as a transcript keeps it.

    Attributes:
        model: The model's name.
        prompt: The text that was sent, before any chat template.
        reply: What was generated, or the likeliest choice.
        before: The turns before the prompt, such as the system prompt, each as a role and a text.
        choices: The possible replies, if the call was a choice.
        probabilities: One for each choice. A study stores them to three decimals.
    """

    model: str
    prompt: str
    reply: str
    before: tuple[tuple[str, str], ...] = ()
    choices: tuple[str, ...] = ()
    probabilities: tuple[float, ...] = ()

    @classmethod
    def of(cls, model: str, call: Call, reply: Reply) -> Self:
        return cls(model, call.prompt, reply.text, call.before, getattr(call, "choices", ()), reply.probabilities)

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> Self:
        model, prompt, reply, before, choices, probabilities = stored
        return cls(model, prompt, reply, tuple(map(tuple, before)), tuple(choices), tuple(probabilities))

    def stored(self) -> tuple[Any, ...]:
        rounded = tuple([round(chance, 3) for chance in self.probabilities])
        return self.model, self.prompt, self.reply, tuple(map(tuple, self.before)), tuple(self.choices), rounded


class CallError(RuntimeError):
    """A call failed, after any retries. It is never cached, and never graded."""


def yes_no(prompt: str) -> Choose:
    return Choose(prompt, ("yes", "no"))


def chance_of_yes(reply: Reply) -> float | None:
    """Of the reply to a `yes_no` call. None if the model said neither."""
    return reply.probabilities[0] if reply.probabilities else None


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
    """Replace half of a surrogate pair, which can be neither sent nor saved. A reply cut inside an emoji has one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def thinking_of(setting: Thinking) -> bool | int | None:
    """False for off, True for on, a budget of tokens, or None if it is not set."""
    if setting in ("off", "on"):
        return setting == "on"
    if setting is not None and (not isinstance(setting, int) or setting < 0):
        raise InputError(f"thinking is off, on, or a whole number of tokens, not {setting!r}.")
    return False if setting == 0 else setting


def thinking_tokens(thinking: bool | int | None) -> int:
    """The most tokens that a thought may take. They come on top of a call's `max_tokens`."""
    return _LONGEST_THOUGHT if thinking is True else int(thinking or 0)
