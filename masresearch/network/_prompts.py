"""What agents are asked. `note` is the agent's own evidence, and is often empty."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from math import fsum
from string import ascii_uppercase

from ..models import Choose, Generate
from ..tasks._task import Question
from ._records import Message


def answer(question: Question, note: str, order: Sequence[int], heard: str = "", remind: bool = True) -> Choose:
    options, asked = tuple(question.options[i] for i in order), f"{_fact(note)}{heard}{question.text}\n"
    # A small model copies a short answer more surely than it finds its letter.
    if all(0 < len(option.split()) <= 5 for option in options):
        return Choose(asked + (f"Options: {', '.join(options)}\n" if remind else "") + "Answer:", options)
    letters = tuple(ascii_uppercase[: len(order)])
    listed = "".join(f"\n({letter}) {option}" for letter, option in zip(letters, options, strict=True))
    return Choose(f"{asked}Options:{listed}\nAnswer with one letter.", letters)


def verify(question: Question, note: str, option: int) -> Choose:
    proposed = f"Question: {question.text}\nProposed answer: {question.options[option]}\n"
    return Choose(f"{_fact(note)}{proposed}Is the proposed answer correct?", ("yes", "no"))


def reason(question: Question, option: int) -> Generate:
    claim = question.claims[option].rstrip(".")
    return Generate(f"Give one short reason to believe this statement: {claim}.\nReason:", max_tokens=16)


def listing(messages: Sequence[Message], scores: Mapping[Hashable, float] | None) -> str:
    """Every message, the agent's own first. Where there are scores, no claimed confidence is shown."""
    lines = [
        f"{'A teammate' if at else 'You'} said: {m.text} "
        + (f"(score {scores[m.sender]:.1f})" if scores else f"(confidence {m.confidence:.1f})")
        for at, m in enumerate(messages)
    ]
    return "\n".join(lines) + "\nSome of these may be wrong. Give your final answer.\n"


def digest(question: Question, messages: Sequence[Message], scores: Mapping[Hashable, float] | None) -> str:
    """Each distinct answer once, the best supported first, for models too small to weigh a list.

    Support is the sum of the scores, or without scores of the claimed confidences. A tie goes to the earlier message.
    """
    backers: dict[int, list[Message]] = defaultdict(list)
    for message in messages:
        backers[message.answer].append(message)
    ranked = sorted(backers.values(), key=lambda ms: -fsum(scores[m.sender] if scores else m.confidence for m in ms))

    def show(text: str, message: Message) -> str:
        return f"{text} (score {scores[message.sender]:.1f})" if scores else text

    lead, *rest = (group[0] for group in ranked)
    others = ", ".join(
        show(question.options[message.answer], message) for message in sorted(rest, key=lambda m: m.answer)
    )
    return f"The leading answer: {show(lead.text, lead)}" + (f" Less likely: {others}\n" if rest else "\n")


def _fact(note: str) -> str:
    return f"Fact: {note}\n" if note else ""
