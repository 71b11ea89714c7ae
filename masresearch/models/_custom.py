"""A model that is a Python function."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .._util.errors import InputError
from ._base import BaseModel
from ._calls import Call, CallError, Choose, Generate, Reply, whole
from ._session import using
from ._usage import Budget


class Custom(BaseModel):
    """A model that is a Python function.

    Args:
        name: What results call it.
        answer: Takes a call. It returns text for a `Generate` and a weight for each choice of a `Choose`, or raises
            `CallError`.
        source: Labels its results. Say "live" if a real model is behind it.
        revision: Nothing shows when a function has changed, so it is cached only under a revision, which you then
            change with it.
        cache: A file in which replies are kept. A study uses its own if there is none.
        budget: A limit on new calls.

    Examples:
        >>> longest = Custom("longest", lambda call: [len(choice) for choice in call.choices])
        >>> longest.run([Choose("Which?", ("a", "abc"))])[0].probabilities
        (0.25, 0.75)
    """

    def __init__(
        self,
        name: str,
        answer: Callable[[Choose | Generate], str | Sequence[float]],
        *,
        source: str = "scripted",
        revision: str = "",
        cache: str | Path | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.name = name
        self.source = source
        self.revision = revision
        self._function = answer
        self._cached = bool(revision)
        if cache and not revision:
            raise InputError(f"To cache the calls of {name}, give it a revision.")
        super().__init__(cache, budget)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.revision, "custom"

    def _answer(self, calls: Sequence[Call]) -> Iterator[dict[int, Reply | CallError]]:
        for index, call in enumerate(calls):
            if not isinstance(call, Choose | Generate):
                raise InputError(f"A probe reads hidden states, which {self.name} does not show.")
            if self._budget._most_tokens is not None:
                raise InputError(f"{self.name} counts no tokens, so it cannot keep a budget of tokens. Limit calls.")
            if self._budget._most_money is not None and self.source == "live":
                raise InputError(f"{self.name} has no price, so it cannot keep a budget of money. Limit calls.")
            self._budget._grant(1)
            try:
                with using(None):  # a model that the function calls is not charged to the study a second time
                    reply: Reply | CallError = self._reply(call, self._function(call))
            except CallError as error:
                reply = error
            yield {index: reply}

    def _reply(self, call: Choose | Generate, given: str | Sequence[float]) -> Reply:
        if isinstance(call, Generate) and isinstance(given, str):
            return Reply(whole(given))
        if isinstance(call, Choose) and not isinstance(given, str) and given is not None:
            weights = [float(weight) for weight in given]
            total = sum(weights)
            if len(weights) == len(call.choices) and min(weights) >= 0 and 0 < total < math.inf:
                return Reply(call.choices[weights.index(max(weights))], tuple(w / total for w in weights))
        raise InputError(
            f"{self.name} must give text to a Generate and a weight for each choice to a Choose: {given!r}."
        )
