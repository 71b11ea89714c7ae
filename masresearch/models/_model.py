"""A transformers model on this machine."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import InputError
from .._seeds import digest
from . import _hub
from ._base import BaseModel
from ._budget import Budget
from ._calls import Call, CallError, Reply

if TYPE_CHECKING:
    from ._local import Local


class Model(BaseModel):
    """A causal or seq2seq transformers model, by hub name or folder.

    With `cache`, a path to a file, no call is made twice. The weights load on the first call that is new.
    """

    def __init__(
        self, name: str, *, revision: str | None = None, cache: str | Path | None = None, budget: Budget | None = None
    ) -> None:
        self.name = str(name)
        self.revision = _hub.resolve(self.name, revision)
        self._dtype = _hub.precision()
        super().__init__(cache, budget)

    @cached_property
    def parameters(self) -> int:
        key = digest(self.name, self.revision, "parameters")
        if self._cache and (stored := self._cache.get([key])):
            return stored[key]
        count = self._local.network.num_parameters()
        if self._cache:
            self._cache.put({key: count})
        return count

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.revision, self._dtype

    @cached_property
    def _local(self) -> "Local":
        from ._local import Local

        return Local(self.name, self.revision, self._dtype)

    def _answer(self, calls: Sequence[Call]) -> Iterator[dict[int, Reply | CallError]]:
        for done in self._local.run(calls, self._budget):
            if any(
                map(math.isnan, (x for r in done.values() if isinstance(r, Reply) for x in r.probabilities + r.state))
            ):
                raise InputError(f"{self.name} gave a NaN score in {self._dtype}. Try {_hub.DTYPE}=float32.")
            yield done
