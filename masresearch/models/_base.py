"""What all kinds of model share: checked calls, the cache and the budget."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from .._formats.calls import without_model
from .._util.batching import Batched
from .._util.errors import InputError
from .._util.seeds import digest
from ._cache import Cache
from ._calls import Call, CallError, Choose, Exchange, Generate, Read, Reply, Weigh, whole
from ._session import SESSION
from ._usage import METER, Budget, Logged, Usage, money_for

_REPLY = TypeAdapter(Reply)


class BaseModel:
    name: str
    revision: str
    source = "live"
    """What results from it are labelled as."""
    price: tuple[float, float] | None = None
    """Of a million tokens read, and of a million written."""
    thinking: bool | int | None = None
    """False for off, True for on, a budget of tokens, or None if it is not set."""
    _cached = True  # whether a study may put it behind a cache

    def __init__(self, cache: str | Path | None, budget: Budget | None) -> None:
        self._own_cache = Cache(Path(cache)) if cache else None
        self._own_budget = budget or Budget()
        self._own_queue = self._new_queue()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def run(self, calls: Iterable[Choose | Generate]) -> list[Reply]:
        """Make calls, in batches. A cached call is not made again.

        Args:
            calls: Any number of `Choose` and `Generate`.

        Returns:
            A reply to each, in order.

        Raises:
            CallError: If one fails. The others are cached first.
        """
        calls = list(calls)
        replies = self._try(calls)
        for reply in replies:
            if isinstance(reply, CallError):
                raise reply
        _charge(self, calls, replies)
        return replies

    @property
    def parameters(self) -> float:
        """How many it has, or NaN if that is not known. A cost in tokens times parameters is then NaN too."""
        return math.nan

    @property
    def identity(self) -> tuple[object, ...]:
        """The settings that tell its results from another model's."""
        return (*self._identity, self.thinking) if self.thinking else self._identity

    @property
    def hardware(self) -> dict[str, str]:
        """The `dtype` and `device` of a local model. It is empty for any other."""
        return {}

    @property
    def cache(self) -> Cache | None:
        """The call cache that it uses now: its own, or that of the study which is running."""
        session = SESSION.get()
        return self._own_cache or (session.cache if session and self._cached else None)

    @property
    def _identity(self) -> tuple[object, ...]:
        """The part of `identity` with which every cache key starts. A local model adds its thinking afterwards."""
        raise NotImplementedError

    def _answer(self, calls: Sequence[Call]) -> Iterator[Mapping[int, Reply | CallError]]:
        """Replies as they become ready, by the position of their calls. Each call is taken from the budget."""
        raise NotImplementedError

    @property
    def _budget(self) -> Budget:
        session = SESSION.get()
        return (session and session.budget) or self._own_budget

    @property
    def _queue(self) -> Batched[Call, Reply]:
        """Each study gets a new queue, so that its replies reach its cache, and made-up ones end with a dry run."""
        session = SESSION.get()
        if not session:
            return self._own_queue
        if self not in session.batched:
            session.batched[self] = Batched(self._try) if session.dry_run else self._new_queue()
        return session.batched[self]

    def _new_queue(self) -> Batched[Call, Reply]:
        return Batched(self._try)

    def _try(self, calls: Sequence[Call]) -> list[Any]:
        """A reply to each call, or the `CallError` that it ended in."""
        keys = [self._key(call) for call in calls]
        keyed = dict(zip(keys, calls, strict=True))
        session = SESSION.get()
        if session and session.dry_run:
            return session.dry_run.replies(self, calls, keys, self._stored(keyed))
        replies: dict[str, Reply | CallError] = dict(self._stored(keyed))
        new = [key for key in keyed if key not in replies]
        cache = self.cache
        if new:
            for ready in self._answer([keyed[key] for key in new]):
                answered = {new[index]: reply for index, reply in ready.items()}
                replies.update(answered)
                if cache:
                    good = {key: reply for key, reply in answered.items() if isinstance(reply, Reply)}
                    cache.put({key: without_model(reply) for key, reply in good.items()})
                    # Another process may have stored its own reply first.
                    replies.update(self._stored({key: keyed[key] for key in good}))
        return [replies[key] for key in keys]

    def _stored(self, calls: Mapping[str, Call]) -> dict[str, Reply]:
        """The cached replies to calls, by their keys."""
        return self.cache.get(calls, _reply) if self.cache else {}

    def _key(self, call: Call) -> str:
        if isinstance(call, Read):
            return digest(*self._identity, "read", call.prompt, *call.before)
        if isinstance(call, Generate):
            if call.max_tokens < 1 or not call.temperature >= 0:
                raise InputError("Generate needs max_tokens of 1 or more, and a temperature of 0 or more.")
            # Every greedy sample is the same one.
            settings = [call.max_tokens, float(call.temperature), call.sample if call.temperature else ""]
            if call.form is not None:
                settings.append(call.form)
            return digest(*self._identity, "generate", call.prompt, settings, *call.before)
        if not isinstance(call, Choose) or not call.choices or not all(map(str.strip, call.choices)):
            raise InputError(f"Expected Generate(...), or Choose(...) with choices that are not blank: {call!r}.")
        kind = "weigh" if isinstance(call, Weigh) else "choose"
        return digest(*self._identity, kind, call.prompt, call.choices, *call.before)


async def ask(model: BaseModel, *calls: Call) -> list[Reply]:
    """Calls that share a batch with those of every other coroutine, and count towards the work that made them."""
    replies = await model._queue(*calls)
    _charge(model, calls, replies)
    return replies


def parameters_of(model: BaseModel) -> float:
    """NaN in a dry run, which must not load a model's weights to count them."""
    session = SESSION.get()
    return math.nan if session and session.dry_run else model.parameters


def _charge(model: BaseModel, calls: Sequence[Call], replies: Sequence[Reply]) -> None:
    """Count these replies towards the work that is being metered, if any is."""
    usage = METER.get()
    if not usage:
        return
    if isinstance(usage, Logged):
        usage.exchanges += [Exchange.of(model.name, *each) for each in zip(calls, replies, strict=True)]
    parameters = parameters_of(model)
    for reply in replies:
        usage.calls += 1
        usage.tokens += reply.tokens
        usage.seconds += reply.seconds
        usage.cost += reply.tokens * parameters
        if model.price is not None:
            usage.add(Usage(money=money_for(model.price, reply.tokens, reply.written)))


def _reply(stored: Any) -> Reply:
    match stored:
        case [str(text), _, *_]:
            return _REPLY.validate_python([whole(text), *stored[1:]])
    raise ValueError("not a reply")
