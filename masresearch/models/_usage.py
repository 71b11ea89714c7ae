"""Counting what a piece of work asks of models, whoever makes the calls."""

import math
import types
from collections.abc import Coroutine, Generator, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from ._calls import Reply
from ._session import SESSION

Result = TypeVar("Result")


@dataclass(slots=True)
class Usage:
    """A cached or shared call counts in full, so the count does not depend on what was run before."""

    calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    cost: float = 0.0
    """Tokens times parameters. It is NaN where the size of a model is not known."""
    money: float = math.nan
    """Over the models that have a price. It is NaN if none has."""

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.tokens += other.tokens
        self.seconds += other.seconds
        self.cost += other.cost
        if not math.isnan(other.money):
            self.money = other.money if math.isnan(self.money) else self.money + other.money


_METER: ContextVar[Usage | None] = ContextVar("meter", default=None)


@types.coroutine
def metered(work: Coroutine[Any, Any, Result], usage: Usage) -> Generator[Any, None, Result]:
    """Await `work`, and add its calls to `usage`, and to no other count. Other coroutines run between its steps."""
    try:
        while True:
            token = _METER.set(usage)
            try:
                wanted = work.send(None)
            except StopIteration as stop:
                return stop.value
            finally:
                _METER.reset(token)
            yield wanted
    finally:
        work.close()


def is_metered() -> bool:
    return _METER.get() is not None


def charge(spent: Usage) -> None:
    usage = _METER.get()
    if usage:
        usage.add(spent)


def charge_replies(model: Any, replies: Iterable[Reply]) -> None:
    usage = _METER.get()
    if not usage:
        return
    parameters = parameters_of(model)
    for reply in replies:
        usage.calls += 1
        usage.tokens += reply.tokens
        usage.seconds += reply.seconds
        usage.cost += reply.tokens * parameters
        if model.price is not None:
            read, written = model.price
            usage.add(Usage(money=(read * (reply.tokens - reply.written) + written * reply.written) / 1e6))


def parameters_of(model: Any) -> float:
    """Counting a model's parameters loads its weights, which a dry run must not."""
    session = SESSION.get()
    return math.nan if session and session.dry_run else model.parameters
