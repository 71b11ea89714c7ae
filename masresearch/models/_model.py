"""A transformers model on this machine."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from .._formats.calls import causal_key, size_key
from .._util.batching import Batched, Streamed, has_failed
from .._util.errors import InputError
from .._util.progress import progress
from .._util.seeds import digest
from . import _hub
from ._base import BaseModel, parameters_of
from ._calls import Call, CallError, Choose, Reply, Thinking, thinking_of, turns
from ._ray import Remote, Workers
from ._session import SESSION
from ._usage import Budget

if TYPE_CHECKING:
    from ._chat import ChatFormat
    from ._local import Local


class Model(BaseModel):
    """A causal or seq2seq transformers model on this machine. Its weights load on the first call that is new.

    Args:
        name: A name on the Hugging Face hub, or a folder.
        revision: A branch, tag or commit on the hub.
        thinking: For a model that thinks between <think> and </think>: "off", "on", or the most tokens that a
            thought may take. They come on top of a call's `max_tokens`, and the reply holds only what follows.
        cache: A file in which replies are kept, so that no call is made twice. A study uses its own if there is none.
        budget: A limit on new calls and tokens.

    Example:
        >>> from masresearch.models import Choose
        >>> call = Choose("Fact: Lagos is in Nigeria.\\nWhich country is Lagos in?", ("Niger", "Nigeria"))
        >>> Model("google/flan-t5-small").run([call])[0].text
        'Nigeria'
    """

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        thinking: Thinking = "off",
        cache: str | Path | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.name = str(name)
        self.thinking: bool | int = thinking_of(thinking) or False
        self.revision = _hub.resolve(self.name, revision)
        self._dtype = _hub.precision()
        super().__init__(cache, budget)
        self._own_queue = Batched(self._try)  # even if it is made while a study runs on Ray

    @cached_property
    def parameters(self) -> int:
        """How many it has. Unless the cache knows, counting them loads the weights."""
        key = size_key(self.name, self.revision)
        stored = self.cache.get([key], TypeAdapter(int).validate_python) if self.cache else {}
        if stored:
            return stored[key]
        count = self._backend.parameters
        if self.cache:
            self.cache.put({key: count})
        return count

    @property
    def hardware(self) -> dict[str, str]:
        """The `dtype` and `device` in which it runs."""
        device = self._remote.device if self._remote else _hub.device()
        return {"dtype": self._precision, "device": device}

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.revision, self._precision

    def _key(self, call: Call) -> str:
        key = super()._key(call)
        if self.thinking:
            return digest(key, "thinking", self.thinking)
        if self._chat:
            return causal_key(key, self._chat, turns(call), isinstance(call, Choose))
        return key

    def _new_queue(self) -> Batched[Call, Reply]:
        session = SESSION.get()
        if session and session.workers:
            return Streamed(partial(self._start, session.workers, {}))
        return super()._new_queue()

    def _start(self, workers: Workers, started: dict[str, Future[Any]], calls: Sequence[Call]) -> list[Future[Any]]:
        """A future for each call. Calls with one key share theirs, which `started` holds."""
        keys = [self._key(call) for call in calls]
        new = {k: call for k, call in zip(keys, calls, strict=True) if k not in started or has_failed(started[k])}
        started.update(zip(new, workers.start(self._try, list(new.values())), strict=True))
        return [started[key] for key in keys]

    def _stored(self, calls: Mapping[str, Call]) -> dict[str, Reply]:
        stored = super()._stored(calls)
        if stored:
            parameters_of(self)  # loads the weights once for each cache, and so refuses a checkpoint that lacks some
        return stored

    @cached_property
    def _chat(self) -> "ChatFormat | None":
        """None for a seq2seq model, whose cached replies then need no tokenizer."""
        if _hub.config(self.name, self.revision).get("is_encoder_decoder"):
            return None
        from ._chat import ChatFormat

        chat = ChatFormat(self.name, self.revision)
        return None if chat.seq2seq else chat

    @property
    def _remote(self) -> Remote | None:
        session = SESSION.get()
        if not session or not session.workers:
            return None
        if self not in session.remote:
            session.remote[self] = Remote(session.workers, self.name, self.revision, self.thinking)
        return session.remote[self]

    @property
    def _precision(self) -> str:
        return self._remote.dtype if self._remote else self._dtype

    @property
    def _backend(self) -> "Local | Remote":
        return self._remote or self._local

    @cached_property
    def _local(self) -> "Local":
        from ._local import Local

        return Local(self.name, self.revision, self._dtype, self.thinking)

    def _answer(self, calls: Sequence[Call]) -> Iterator[Mapping[int, Reply | CallError]]:
        planned, refused = self._backend.plan(calls)
        yield refused
        started = deque[list[int]]()
        with progress(None, self.name.split("/")[-1], len(calls)) as bar:
            for replies in self._backend.run(self._granted(calls, planned, started)):
                if any(math.isnan(x) for reply in replies for x in reply.probabilities + reply.state):
                    raise InputError(f"{self.name} gave a NaN score in {self._precision}. Try {_hub.DTYPE}=float32.")
                self._budget._spend(sum(reply.tokens for reply in replies))
                bar.update(len(replies))
                yield dict(zip(started.popleft(), replies, strict=True))

    def _granted(
        self, calls: Sequence[Call], planned: list[list[int]], started: deque[list[int]]
    ) -> Iterator[list[Call]]:
        """The planned batches, as far as the budget allows. The positions of each are added to `started`."""
        for batch in planned:
            while batch:
                size = self._budget._grant(len(batch))
                started.append(batch[:size])
                yield [calls[index] for index in batch[:size]]
                batch = batch[size:]
