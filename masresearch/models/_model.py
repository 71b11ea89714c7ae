"""A model as the rest of the library sees it."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .._batching import Batched
from .._errors import InputError
from .._seeds import digest
from . import _hub
from ._cache import Cache
from ._calls import Choose, Generate, Reply

if TYPE_CHECKING:
    from ._local import Local


class Model:
    """A causal or seq2seq transformers model, by hub name or folder.

    With `cache`, a path to a file, no call is made twice. The weights load on the first call that is new.
    """

    def __init__(self, name: str, *, revision: str | None = None, cache: str | Path | None = None) -> None:
        self.name = str(name)
        self.revision = _hub.resolve(self.name, revision)
        self._dtype = _hub.precision()
        self._cache = Cache(Path(cache)) if cache else None

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def run(self, calls: Iterable[Choose | Generate]) -> list[Reply]:
        """A reply to each call, in order."""
        keyed = [(self._key(call), call) for call in calls]
        stored = self._cache.get({key for key, _ in keyed}) if self._cache else {}
        replies = {key: Reply(text, tuple(p), *cost) for key, (text, p, *cost) in stored.items()}
        new = list({key: call for key, call in keyed if key not in replies}.items())
        for done in self._local.run([call for _, call in new]) if new else ():
            if any(math.isnan(p) for reply in done.values() for p in reply.probabilities):
                raise InputError(f"{self.name} gave a NaN score in {self._dtype}. Try {_hub.DTYPE}=float32.")
            finished = {new[index][0]: reply for index, reply in done.items()}
            replies.update(finished)
            if self._cache:
                self._cache.put(finished)
        return [replies[key] for key, _ in keyed]

    @cached_property
    def parameters(self) -> int:
        key = digest(self.name, self.revision, "parameters")
        if self._cache and (stored := self._cache.get([key])):
            return stored[key]
        count = self._local.network.num_parameters()
        if self._cache:
            self._cache.put({key: count})
        return count

    @cached_property
    def _ask(self) -> Batched[Choose | Generate, Reply]:
        return Batched(self.run)

    @cached_property
    def _local(self) -> "Local":
        from ._local import Local

        return Local(self.name, self.revision, self._dtype)

    def _key(self, call: Choose | Generate) -> str:
        if isinstance(call, Generate):
            if call.max_tokens < 1 or not call.temperature >= 0:
                raise InputError("Generate needs max_tokens of 1 or more, and a temperature of 0 or more.")
            # Every greedy sample is the same one.
            settings = [call.max_tokens, float(call.temperature), call.sample if call.temperature else ""]
            return digest(self.name, self.revision, self._dtype, "generate", call.prompt, settings)
        if not isinstance(call, Choose) or not call.choices or not all(map(str.strip, call.choices)):
            raise InputError(f"Expected Generate(...), or Choose(...) with choices that are not blank: {call!r}.")
        return digest(self.name, self.revision, self._dtype, "choose", call.prompt, call.choices)
