"""Counting what a piece of work asks of models, and the budget that limits it."""

import math
import threading
import types
from collections.abc import Coroutine, Generator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .._util.errors import InputError
from ._calls import Exchange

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


@dataclass(slots=True)
class Logged(Usage):
    """A meter that also keeps each call with its reply."""

    exchanges: list[Exchange] = field(default_factory=list)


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


def take_exchanges() -> tuple[Exchange, ...]:
    """Those that the meter has logged since they were last taken."""
    usage = METER.get()
    if not isinstance(usage, Logged):
        return ()
    taken = tuple(usage.exchanges)
    usage.exchanges.clear()
    return taken


def money_for(price: tuple[float, float], tokens: int, written: int) -> float:
    to_read, to_write = price
    return (to_read * (tokens - written) + to_write * written) / 1e6


class OutOfBudget(RuntimeError):
    """A budget is spent. Every call that was made is in the cache."""


class Budget:
    """A limit on new calls, tokens and money, over all the models that share it. Cached calls are free.

    The attributes `calls`, `tokens` and `money` count what is spent so far. At a limit, a model raises `OutOfBudget`.

    Args:
        calls: The most calls to make. None sets no limit.
        tokens: The most to read and write. They are known only afterwards, so the calls under way can pass this.
        money: The most to pay, by the served models' `price`. The calls under way can pass this too.
    """

    def __init__(self, calls: int | None = None, tokens: int | None = None, money: float | None = None) -> None:
        if any(limit is not None and not limit >= 0 for limit in (calls, tokens, money)):
            raise InputError("A budget is a number of calls or tokens, or an amount of money, 0 or more.")
        self._most_calls = calls
        self._most_tokens = tokens
        self._most_money = money
        self._lock = threading.Lock()
        self.calls = 0
        self.tokens = 0
        self.money = 0.0

    def _grant(self, wanted: int) -> int:
        """How many of the wanted calls may start: at least one."""
        with self._lock:
            granted = wanted if self._most_calls is None else min(wanted, self._most_calls - self.calls)
            out_of_tokens = self._most_tokens is not None and self.tokens >= self._most_tokens
            out_of_money = self._most_money is not None and self.money >= self._most_money
            if granted < 1 or out_of_tokens or out_of_money:
                paid = f", which cost {self.money:.4g}" if self.money else ""
                raise OutOfBudget(f"The budget is spent, after {self.calls:,} calls and {self.tokens:,} tokens{paid}.")
            self.calls += granted
            return granted

    def _spend(self, tokens: int, money: float = 0.0) -> None:
        with self._lock:
            self.tokens += tokens
            self.money += money
