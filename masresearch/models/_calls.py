"""What a model can be asked, and its reply."""

from typing import NamedTuple


class Choose(NamedTuple):
    """How likely is each of `choices`, if decoding is held to them?"""

    prompt: str
    choices: tuple[str, ...]


class Generate(NamedTuple):
    prompt: str
    max_tokens: int = 32
    temperature: float = 0.0
    sample: str = ""
    """Names the draw. At a temperature above 0, two samples of one prompt are independent."""
    before: tuple[tuple[str, str], ...] = ()
    """The turns before the prompt, each as a role (system, user or assistant) and a text."""


class Read(NamedTuple):
    """The mean hidden state over a prompt's tokens, in the middle layer (of the encoder, if there is one)."""

    prompt: str


Call = Choose | Generate | Read


class Reply(NamedTuple):
    text: str
    """What was generated, or the likeliest choice."""
    probabilities: tuple[float, ...] = ()
    """One for each choice. They sum to 1. There are none if a served model named no choice."""
    tokens: int = 0
    seconds: float = 0.0
    """The call's share of its batch's time, when it was first made."""
    cut: bool = False
    """The text ran into `max_tokens`."""
    state: tuple[float, ...] = ()
    written: int = 0
    """Those of the `tokens` that were generated, if that is known."""


def turns(call: Call) -> list[dict[str, str]]:
    return [{"role": role, "content": text} for role, text in (*getattr(call, "before", ()), ("user", call.prompt))]


class CallError(RuntimeError):
    """A call failed, after any retries. It is never cached, and never graded."""
