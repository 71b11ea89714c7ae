"""A limit on what models may spend."""

import threading

from .._util.errors import InputError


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
        self._limits = (calls, tokens)
        self._lock = threading.Lock()
        self.calls = self.tokens = 0
        """Spent so far."""

    def _grant(self, wanted: int) -> int:
        """How many of the wanted calls may start: at least one."""
        with self._lock:
            calls, tokens = self._limits
            granted = wanted if calls is None else min(wanted, calls - self.calls)
            if granted < 1 or (tokens is not None and self.tokens >= tokens):
                raise OutOfBudget(f"The budget is spent, after {self.calls:,} calls and {self.tokens:,} tokens.")
            self.calls += granted
            return granted

    def _spend(self, tokens: int) -> None:
        with self._lock:
            self.tokens += tokens
