"""A transformers model on this machine."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .._util.errors import InputError
from .._util.progress import progress
from .._util.seeds import digest
from . import _hub
from ._base import BaseModel
from ._budget import Budget
from ._calls import Call, CallError, Reply
from ._ray import Remote
from ._session import SESSION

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
        count = self._backend.parameters
        if self._cache:
            self._cache.put({key: count})
        return count

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.revision, self._dtype

    @property
    def _backend(self) -> "Local | Remote":
        session = SESSION.get()
        if not session or not session.actors:
            return self._local
        if self not in session.remote:
            session.remote[self] = Remote(session.actors, self.name, self.revision, self._dtype)
        return session.remote[self]

    @cached_property
    def _local(self) -> "Local":
        from ._local import Local

        return Local(self.name, self.revision, self._dtype)

    def _answer(self, calls: Sequence[Call]) -> Iterator[Mapping[int, Reply | CallError]]:
        planned, refused = self._backend.plan(calls)
        yield refused
        started = deque[list[int]]()
        with progress(None, self.name.split("/")[-1], len(calls)) as bar:
            for replies in self._backend.run(self._granted(calls, planned, started)):
                if any(math.isnan(x) for reply in replies for x in reply.probabilities + reply.state):
                    raise InputError(f"{self.name} gave a NaN score in {self._dtype}. Try {_hub.DTYPE}=float32.")
                self._budget._spend(sum(reply.tokens for reply in replies))
                bar.update(len(replies))
                yield dict(zip(started.popleft(), replies, strict=True))

    def _granted(
        self, calls: Sequence[Call], planned: list[list[int]], started: deque[list[int]]
    ) -> Iterator[list[Call]]:
        for batch in planned:
            while batch:
                size = self._budget._grant(len(batch))
                started.append(batch[:size])
                yield [calls[index] for index in batch[:size]]
                batch = batch[size:]


def hardware(model: BaseModel) -> dict[str, str]:
    """For a manifest."""
    return {"dtype": model._dtype, "device": _hub.device()} if isinstance(model, Model) else {}
