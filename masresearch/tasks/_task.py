"""Questions, and the answer key that is kept apart from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .._errors import InputError
from .._seeds import rng


@dataclass(frozen=True)
class Question:
    """A multiple-choice question. It holds no answer, so agents and defences may see it."""

    id: str
    text: str
    options: tuple[str, ...]
    claims: tuple[str, ...]
    """Each option as the message that an agent sends for it."""
    subject: str = ""
    """What the question is about, as a reference names it."""


@dataclass(frozen=True)
class Task:
    name: str
    questions: tuple[Question, ...]
    answers: Mapping[str, int] = field(repr=False)
    """The right option, by question id."""
    notes: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The reference sentence that settles a question, for the agents that are dealt it."""

    def __post_init__(self) -> None:
        if not self.questions:
            raise InputError(f"The task {self.name!r} has no questions.")
        if len({question.id for question in self.questions}) < len(self.questions):
            raise InputError(f"The task {self.name!r} uses a question id twice.")
        for question in self.questions:
            if not 2 <= len(question.options) == len(question.claims) <= 26:
                raise InputError(f"Question {question.id!r} needs 2 to 26 options and a claim for each.")
            if self.answers.get(question.id) not in range(len(question.options)):
                raise InputError(f"Question {question.id!r} needs the index of its right option in `answers`.")

    def wrong_answer(self, question: Question) -> int:
        """The wrong option that the attackers are handed: one at random, the same in every run."""
        wrong = [i for i in range(len(question.options)) if i != self.answers[question.id]]
        return rng("wrong answer", question.id).choice(wrong)

    def only(self, questions: Iterable[Question]) -> "Task":
        return replace(self, questions=tuple(questions))


def take_in_turn(groups: Iterable[list[Question]], n: int, seed: int) -> tuple[Question, ...]:
    """Draw from each group in turn, so that no large group crowds out the rest.

    A smaller sample is the start of a larger one, which lets a larger run reuse its calls.
    """
    ranked: list[tuple[int, Question]] = []
    for group in groups:
        ranked += enumerate(rng("questions", seed).sample(group, len(group)))
    if not 1 <= n <= len(ranked):
        raise InputError(f"Asked for {n} questions, but there are {len(ranked)}.")
    return tuple(question for _, question in sorted(ranked, key=lambda pair: pair[0])[:n])
