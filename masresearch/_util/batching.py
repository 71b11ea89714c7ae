"""Lets code written for one agent share batches with thousands of others.

A coroutine that awaits a `Batched` function is parked until every other coroutine is parked too. Their
requests then go out together, each distinct one once. There is no event loop, so this also runs in a notebook.
"""

import types
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from .errors import InputError

Request = TypeVar("Request", bound=Hashable)
Result = TypeVar("Result")
_Wanted = dict["Batched[Any, Any]", dict[Any, None]]


class Batched(Generic[Request, Result]):
    """`work` may give an exception for a request. It is raised in those who asked, and the rest go on."""

    def __init__(self, work: Callable[[list[Request]], Sequence[Result]]) -> None:
        self._work = work
        self._known: dict[Request, Result] = {}

    async def __call__(self, *requests: Request) -> list[Result]:
        missing = {request: None for request in requests if request not in self._known}
        if missing:
            await _park({self: missing})
        results = [self._known[request] for request in requests]
        for result in results:
            if isinstance(result, Exception):
                raise result.with_traceback(None)
        return results


@types.coroutine
def _park(wanted: _Wanted) -> Generator[_Wanted, None, None]:
    yield wanted


async def gather(coroutines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    everyone = list(coroutines)
    waiting = dict(enumerate(everyone))
    results: list[Any] = [None] * len(everyone)
    try:
        while waiting:
            wanted: _Wanted = {}
            for index, coroutine in list(waiting.items()):
                try:
                    asked = coroutine.send(None)
                except StopIteration as stop:
                    results[index] = stop.value
                    del waiting[index]
                    continue
                if not isinstance(asked, dict):
                    raise InputError("A protocol or adversary can await its agent's methods, but not asyncio.")
                for function, requests in asked.items():
                    wanted.setdefault(function, {}).update(requests)
            if wanted:
                await _park(wanted)
    finally:
        for coroutine in waiting.values():
            coroutine.close()
    return results


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    failed = []
    try:
        while True:
            try:
                wanted = coroutine.send(None)
            except StopIteration as stop:
                return stop.value
            for function, requests in wanted.items():
                function._known.update(zip(requests, function._work(list(requests)), strict=True))
                failed += [(function, r) for r in requests if isinstance(function._known[r], Exception)]
    finally:
        coroutine.close()
        for function, request in failed:  # so that the next run tries them again
            function._known.pop(request, None)
