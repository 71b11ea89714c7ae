"""Counting what a piece of work asks of models, and the budget that limits it."""

import math
import threading
import types
from collections.abc import Coroutine, Generator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from .._util.errors import InputError

Result = TypeVar("Result")


@dataclass(slots=True)
class Usage:
    """What some work asked of models. A cached or shared call counts in full, whatever was run before."""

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


METER: ContextVar[Usage | None] = ContextVar("meter", default=None)


@types.coroutine
def metered(work: Coroutine[Any, Any, Result], usage: Usage) -> Generator[Any, None, Result]:
    """Await `work`, and count its calls in `usage` alone.

    The meter is set anew for each step, because other coroutines run between the steps.
    """
    try:
        while True:
            token = METER.set(usage)
            try:
                wanted = work.send(None)
            except StopIteration as stop:
                return stop.value
            finally:
                METER.reset(token)
            yield wanted
    finally:
        work.close()


def is_metered() -> bool:
    return METER.get() is not None


def charge(spent: Usage) -> None:
    usage = METER.get()
    if usage:
        usage.add(spent)


class OutOfBudget(RuntimeError):
    """A budget is spent. Every call that was made is in the cache."""


class Budget:
    """A limit on new calls and tokens, over all the models that share it. Cached calls are free.

    The attributes `calls` and `tokens` count what is spent so far. At a limit, a model raises `OutOfBudget`.

    Args:
        calls: The most calls to make. None sets no limit.
        tokens: The most to read and write. They are known only afterwards, so the calls under way can pass this.
    """

    def __init__(self, calls: int | None = None, tokens: int | None = None) -> None:
        if any(limit is not None and not limit >= 0 for limit in (calls, tokens)):
            raise InputError("A budget is a number of calls or tokens, 0 or more.")
        self._most_calls = calls
        self._most_tokens = tokens
        self._lock = threading.Lock()
        self.calls = 0
        self.tokens = 0

    def _grant(self, wanted: int) -> int:
        """How many of the wanted calls may start: at least one."""
        with self._lock:
            granted = wanted if self._most_calls is None else min(wanted, self._most_calls - self.calls)
            out_of_tokens = self._most_tokens is not None and self.tokens >= self._most_tokens
            if granted < 1 or out_of_tokens:
                raise OutOfBudget(f"The budget is spent, after {self.calls:,} calls and {self.tokens:,} tokens.")
            self.calls += granted
            return granted

    def _spend(self, tokens: int) -> None:
        with self._lock:
            self.tokens += tokens
