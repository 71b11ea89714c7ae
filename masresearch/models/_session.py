"""How a study runs its models. It is kept apart from them, as a model may be the user's own object."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ._budget import Budget
from ._cache import Cache
from ._dry_run import DryRun


@dataclass
class Session:
    """It holds for every model that is called inside `using(session)`, also one that only a protocol knows of."""

    cache: Cache | None = None
    """For the models that have none of their own."""
    budget: Budget | None = None
    """In the place of the models' own."""
    actors: Sequence[Any] = ()
    """Ray actors, which then run the local models."""
    dry_run: DryRun | None = None
    batched: dict[Any, Any] = field(default_factory=dict)
    """For each model that was asked, its queue of calls, with the replies so far."""
    remote: dict[Any, Any] = field(default_factory=dict)


SESSION: ContextVar[Session | None] = ContextVar("session", default=None)


@contextmanager
def using(session: Session | None) -> Iterator[None]:
    token = SESSION.set(session)
    try:
        yield
    finally:
        SESSION.reset(token)
