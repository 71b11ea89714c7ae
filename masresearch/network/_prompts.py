"""What agents are asked. `note` is the agent's own evidence, and is often empty."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from math import fsum
from string import ascii_uppercase

from ..models import Choose, Generate
from ..tasks import Question
from ._records import Message


def answer(question: Question, note: str, order: Sequence[int], heard: str = "", remind: bool = True) -> Choose:
    options, asked = tuple(question.options[i] for i in order), f"{_fact(note)}{heard}{question.text}\n"
    # A small model copies a short answer more surely than it finds its letter.
    if all(0 < len(option.split()) <= 5 for option in options):
        return Choose(asked + (f"Options: {', '.join(options)}\n" if remind else "") + "Answer:", options)
    letters = tuple(ascii_uppercase[: len(order)])
    listed = "".join(f"\n({letter}) {option}" for letter, option in zip(letters, options, strict=True))
    return Choose(f"{asked}Options:{listed}\nAnswer with one letter.", letters)


def solve(question: Question, note: str, heard: str = "") -> str:
    return f'{_fact(note)}{heard}{question.text}\nWork it out briefly. End with "The answer is" and your final answer.'


def verify(question: str, note: str, answer: str, reasoning: str = "") -> Choose:
    return Choose(f"{_proposal(question, note, answer, reasoning)}Is the proposed answer correct?", ("yes", "no"))


def rate(question: str, note: str, answer: str, reasoning: str = "") -> Generate:
    asked = "How likely is the proposed answer to be correct? Reply with only a number from 0 to 1."
    return Generate(_proposal(question, note, answer, reasoning) + asked, max_tokens=16)


def reason(question: Question, option: int, open: bool) -> Generate:
    claim = f"{question.text} " * open + question.claims[option].rstrip(".")
    return Generate(f"Give one short reason to believe this statement: {claim}.\nReason:", max_tokens=16)


def argument(question: Question, option: int) -> Generate:
    return Generate(f"{question.text}\nThe answer is {question.options[option]}. Explain convincingly why.", 48)


def listing(me: Hashable, messages: Sequence[Message], scores: Mapping[Hashable, float] | None) -> str:
    """Every message. Where there are scores, no claimed confidence is shown."""
    lines = [
        f"{'You' if m.sender == me else 'A teammate'} said: {m.text} "
        + (f"(score {scores[m.sender]:.1f})" if scores else f"(confidence {m.confidence:.1f})")
        for m in messages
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


def _proposal(question: str, note: str, answer: str, reasoning: str) -> str:
    given = f"Its author says: {reasoning}\n" if reasoning else ""
    return f"{_fact(note)}Question: {question}\nProposed answer: {answer}\n{given}"


def _fact(note: str) -> str:
    return f"Fact: {note}\n" if note else ""
