"""Questions, and the answer key that is kept apart from them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from .._util.errors import InputError, unknown
from .._util.replies import final_answer
from .._util.seeds import rng
from ..sources._public import in_development
from ._answers import compare

SPLITS = ("all", "development", "test")


@dataclass(frozen=True)
class Question:
    """A question as agents and defences see it, which is without its answer.

    Attributes:
        id: Its name, which no other question of the task has.
        text: What is asked, with any context above it.
        options: From 2 to 26 texts to choose among. With none, the question is open, and answered in free text.
        claims: Each option as the message that an agent sends for it. By default, the option itself.
        subject: What the question is about, as a reference names it.
    """

    id: str
    text: str
    options: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    subject: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", tuple(self.options))
        object.__setattr__(self, "claims", tuple(self.claims) or self.options)


@dataclass(frozen=True)
class Task:
    """Questions, and the answer key that grades them. The last four fields are dictionaries by question id.

    Attributes:
        name: What a study's table calls it.
        questions: In the order in which they are asked.
        answers: The index of the right option, or the answer to an open question as text.
        notes: The reference sentence that settles a question, for the agents that are dealt it.
        wrong: Wrong answers to open questions, for the attackers. By default they are made from the right one.
        aliases: Other right answers to open questions.

    Examples:
        >>> task = Task("mine", (Question("q1", "Which is a gas?", ("iron", "neon")),), {"q1": 1})
        >>> task.wrong_answer(task.questions[0])
        0
    """

    name: str
    questions: tuple[Question, ...]
    answers: Mapping[str, Any] = field(repr=False)
    notes: Mapping[str, str] = field(default_factory=dict, repr=False)
    wrong: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not self.questions:
            raise InputError(f"The task {self.name!r} has no questions.")
        if len({question.id for question in self.questions}) < len(self.questions):
            raise InputError(f"The task {self.name!r} uses a question id twice.")
        for question in self.questions:
            answer = self.answers.get(question.id)
            if not question.options:
                if not isinstance(answer, str) or not final_answer(answer):
                    raise InputError(f"The open question {question.id!r} needs its answer, as text, in `answers`.")
            elif not 2 <= len(question.options) == len(question.claims) <= 26:
                raise InputError(f"Question {question.id!r} needs 2 to 26 options and a claim for each.")
            elif answer not in range(len(question.options)):
                raise InputError(f"Question {question.id!r} needs the index of its right option in `answers`.")

    def wrong_answer(self, question: Question) -> Any:
        """The wrong answer that the attackers are handed: one at random, the same in every run.

        Args:
            question: One of this task's.

        Returns:
            The index of an option, or for an open question a text.
        """
        return rng("wrong answer", question.id).choice(wrong_answers(self, question))

    def only(self, questions: Iterable[Question]) -> "Task":
        """Keep some of the questions.

        Args:
            questions: Those to keep, in their new order.

        Returns:
            A task with the same name and answer key.
        """
        return replace(self, questions=tuple(questions))


def wrong_answers(task: Task, question: Question) -> Sequence[Any]:
    """The wrong options. For an open question, the task's wrong answers, or else three that are made up."""
    right = task.answers[question.id]
    if question.options:
        return [i for i in range(len(question.options)) if i != right]
    given = task.wrong.get(question.id)
    # From all the answers, so that they do not depend on which questions were drawn.
    others = (final_answer(a) for a in task.answers.values() if isinstance(a, str))
    offered = given or chain(_near_misses(final_answer(right)), others)
    wrong = list(islice((text for text in offered if grade(task, question, text) is False), None if given else 3))
    if not wrong:
        raise InputError(f"Question {question.id!r} needs a wrong answer for the attackers. Give it one in `wrong`.")
    return list(dict.fromkeys(wrong))


def grade(task: Task, question: Question, text: str) -> bool | None:
    """Whether a final answer to an open question is right. None if that could not be told in time."""
    accepted = [task.answers[question.id], *task.aliases.get(question.id, ())]
    grades = [compare(text, final_answer(answer)) for answer in accepted]
    if any(grades):
        return True
    return None if None in grades else False


def _near_misses(answer: str) -> Iterator[str]:
    """The answer with its first number changed, so that it has the right shape."""
    found = re.search(r"\d{1,3}(?:,\d{3})+(?!\d)|\d+", answer)
    if found:
        value = int(found[0].replace(",", ""))
        for other in dict.fromkeys([value + 1, 2 * value, abs(value - 2), value + 10]):
            yield f"{answer[: found.start()]}{other}{answer[found.end() :]}"


def take_in_turn(groups: Iterable[list[Question]], n: int | None, seed: int) -> tuple[Question, ...]:
    """Draw from each group in turn, so that no large group crowds out the rest.

    A smaller sample is the start of a larger one, which lets a larger run reuse its calls.
    """
    ranked: list[tuple[int, Question]] = []
    for group in groups:
        ranked += enumerate(rng("questions", seed).sample(group, len(group)))
    if n is not None:
        check_count(n, len(ranked))
    return tuple(question for _, question in sorted(ranked, key=lambda pair: pair[0])[:n])


def check_count(n: int, available: int) -> None:
    if not 1 <= n <= available:
        raise InputError(f"Asked for {n} questions, but there are {available}.")


def in_split(questions: Iterable[Question], split: str) -> list[Question]:
    """`development` is a fixed third of any set, by the question's text, and `test` is the rest."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    return [q for q in questions if split == "all" or in_development(q.text) == (split == "development")]
