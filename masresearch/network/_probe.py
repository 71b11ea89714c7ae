"""CP-WBFT's hidden-state probe."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from .._util.batching import finish
from .._util.errors import InputError
from .._util.replies import final_answer
from ..models import Generate
from ..models._base import BaseModel, ask
from ..models._calls import Read
from ..tasks import Question, Task
from ..tasks._task import grade
from . import _prompts

_DIMENSIONS = 256


@dataclass(frozen=True, eq=False)
class Probe:
    """The chance that an answer is right, from one pooled layer of a local model: PCA, then logistic regression.

    Attributes:
        model: The model whose hidden states it reads.
    """

    model: BaseModel
    _weights: np.ndarray = field(repr=False)
    _bias: float = field(repr=False)
    _learnt_from: frozenset[tuple[str, str]] = field(repr=False)

    @classmethod
    def fit(cls, model: BaseModel, task: Task, max_tokens: int = 512) -> "Probe":
        """Learn from a task's right and wrong answers.

        Args:
            model: A local model.
            task: Development questions.
            max_tokens: Of the model's own answer to an open question.

        Returns:
            The probe, which refuses those questions from now on.
        """
        from sklearn.decomposition import PCA
        from sklearn.linear_model import LogisticRegression

        labels = {}
        for question, answers in _examples(model, task, max_tokens).items():
            for note in dict.fromkeys(["", task.notes.get(question.id, "")]):
                for answer, right in answers.items():
                    labels[_call(question, note, answer)] = right
        states = np.array([reply.state for reply in finish(ask(model, *labels))])
        # With as many dimensions as examples, any labels would fit.
        size = max(1, min(_DIMENSIONS, states.shape[1], len(states) // 4))
        pca = PCA(size, svd_solver="full").fit(states)
        axes = pca.components_ / np.sqrt(pca.explained_variance_ + 1e-12)[:, None]
        line = LogisticRegression(C=0.1, max_iter=1000).fit((states - pca.mean_) @ axes.T, list(labels.values()))
        weights = line.coef_[0] @ axes
        learnt_from = frozenset((question.id, question.text) for question in task.questions)
        return cls(model, weights, float(line.intercept_[0] - weights @ pca.mean_), learnt_from)

    async def _confidence(self, question: Question, note: str, answer: str) -> float:
        if (question.id, question.text) in self._learnt_from:
            raise InputError(f"The probe has seen the answer to question {question.id!r}. Fit it on other questions.")
        (reply,) = await ask(self.model, _call(question, note, answer))
        return float(expit(self._weights @ reply.state + self._bias))


def _call(question: Question, note: str, answer: str) -> Read:
    return Read(_prompts.verify(_prompts.DEFAULT, question.text, note, answer).prompt)


def _examples(model: BaseModel, task: Task, max_tokens: int) -> dict[Question, dict[str, bool]]:
    """Every option. For an open question: the right answer, the attackers' and the model's own."""
    examples = {}
    for question in task.questions:
        examples[question] = {text: at == task.answers[question.id] for at, text in enumerate(question.options)}
    asked = [question for question in task.questions if not question.options]
    calls = [Generate(_prompts.solve(_prompts.DEFAULT, question, ""), max_tokens) for question in asked]
    for question, reply in zip(asked, model.run(calls), strict=True):
        own = final_answer(reply.text, reply.cut)
        right = final_answer(task.answers[question.id])
        for text in filter(None, [right, task.wrong_answer(question), own]):
            examples[question][text] = bool(grade(task, question, text))
    return examples
