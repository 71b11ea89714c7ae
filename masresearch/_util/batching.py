"""Lets code written for one agent share batches with thousands of others.

A coroutine that awaits a `Batched` function is parked until every other coroutine is parked too. Their
requests then go out together, each distinct one once. There is no event loop, so this also runs in a notebook.

The parts of `finish(gather(parts))` must not depend on each other: while one waits for a `Streamed` function, the
others go on. Inside a part, coroutines take their steps in the same order however long any request takes.

With several `LANES` the parts are divided among them, and the lanes take their steps in turn. One lane's requests are
then at work while the next makes its own, and which requests share a batch still does not depend on any timing.
"""

import threading
import types
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextvars import ContextVar
from itertools import cycle
from typing import Any, Generic, TypeVar

from .errors import InputError
from .progress import notice, progress

Request = TypeVar("Request", bound=Hashable)
Result = TypeVar("Result")
_Wanted = dict["Batched[Any, Any]", dict[Any, None]]
# Once parts can overtake each other, whether a result is known yet is chance, so it must not decide who parks.
_OVERTAKING = ContextVar("overtaking", default=False)
LANES = ContextVar("lanes", default=1)


class Batched(Generic[Request, Result]):
    """A function whose requests go to `work` in batches, and whose results are kept.

    `work` may give an exception for a request. It is raised in those who asked, and the rest go on.
    """

    def __init__(self, work: Callable[[list[Request]], Sequence[Any]]) -> None:
        self._work = work
        self._known: dict[Request, Any] = {}

    async def __call__(self, *requests: Request) -> list[Result]:
        missing = {request: None for request in requests if request not in self._known}
        if missing or _OVERTAKING.get():
            await _park({self: missing})
        return _checked([self._known[request] for request in requests])


class Streamed(Batched[Request, Result]):
    """For work that goes on elsewhere, such as on a server. `work` starts it, and gives a future for each request.

    A future that raises ends the run, as it does if `work` raises.
    """

    async def __call__(self, *requests: Request) -> list[Result]:
        await _park({self: dict.fromkeys(requests)})
        return _checked([self._known[request].result() for request in requests])


def _checked(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Exception):
            raise result.with_traceback(None)
    return results


def has_failed(outcome: object) -> bool:
    """Whether a result, or a future of one, is known to be of no use."""
    if not isinstance(outcome, Future):
        return isinstance(outcome, Exception)
    return outcome.done() and (outcome.cancelled() or has_failed(outcome.exception() or outcome.result()))


def wind_up(futures: Sequence[Future[Any]]) -> None:
    """Drop the work that has not begun. What has begun is paid for, so it is waited for."""
    begun = [future for future in reversed(futures) if not future.done() and not future.cancel()]
    left = wait(begun, timeout=2).not_done
    if left:
        notice(f"Waiting for {len(left)} calls that are under way, to keep their replies. Ctrl-C drops them.")
        wait(left)


@types.coroutine
def _park(wanted: _Wanted) -> Generator[_Wanted, None, None]:
    yield wanted


def _step(coroutine: Coroutine[Any, Any, Any], wanted: _Wanted) -> _Wanted:
    """Run it until it parks. Gives what it asks for, which is also added to `wanted`."""
    asked = coroutine.send(None)
    if not isinstance(asked, dict):
        raise InputError("A protocol or adversary can await its agent's methods, but not asyncio.")
    for function, requests in asked.items():
        wanted.setdefault(function, {}).update(requests)
    return asked


class _Gathered(Coroutine[Any, Any, list[Result]]):
    """A coroutine that lets `finish` see its parts."""

    def __init__(self, parts: Iterable[Coroutine[Any, Any, Result]]) -> None:
        self.parts = parts
        self._all = _in_step(parts)

    def __await__(self) -> Generator[Any, Any, list[Result]]:
        return self._all.__await__()

    def send(self, value: Any) -> Any:
        return self._all.send(value)

    def throw(self, *error: Any) -> Any:
        return self._all.throw(*error)

    def close(self) -> None:
        self._all.close()


def gather(coroutines: Iterable[Coroutine[Any, Any, Result]]) -> Coroutine[Any, Any, list[Result]]:
    """Run coroutines side by side, so that their requests share batches. It gives their results in order."""
    return _Gathered(coroutines)


async def _in_step(coroutines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    waiting = dict(enumerate(coroutines))
    results: list[Any] = [None] * len(waiting)
    try:
        while waiting:
            wanted: _Wanted = {}
            for index, coroutine in list(waiting.items()):
                try:
                    _step(coroutine, wanted)
                except StopIteration as stop:
                    results[index] = stop.value
                    del waiting[index]
            if wanted:
                await _park(wanted)
    finally:
        for coroutine in waiting.values():
            coroutine.close()
    return results


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine to its end, and do the work that it waits for."""
    scheduler = _Scheduler()
    token = _OVERTAKING.set(False)
    try:
        if isinstance(coroutine, _Gathered):
            results: Any = scheduler.play(list(coroutine.parts))
            return results
        return scheduler.play([coroutine])[0]
    finally:
        _OVERTAKING.reset(token)
        coroutine.close()
        scheduler.end()


class _Scheduler:
    def __init__(self) -> None:
        self._doubtful: list[tuple[Batched[Any, Any], Any]] = []
        self._started: list[Future[Any]] = []
        self._news = threading.Event()
        self._bar: Any = None

    def play(self, parts: Sequence[Coroutine[Any, Any, Any]]) -> list[Any]:
        results: list[Any] = [None] * len(parts)
        waiting: dict[int, list[Future[Any]]] = {index: [] for index in range(len(parts))}
        count = LANES.get()
        # Neighbours stay together, as their prompts tend to start alike.
        lanes = cycle([range(at * len(parts) // count, (at + 1) * len(parts) // count) for at in range(count)])
        lane = next(lanes)
        try:
            while waiting:
                started = len(self._started)
                in_turn = [(index, futures) for index, futures in waiting.items() if index in lane]
                if count > 1:
                    for _, futures in in_turn:
                        while futures:
                            futures.pop().result()
                self._news.clear()
                wanted: _Wanted = {}
                asked = {}
                for index, futures in in_turn:
                    while futures and futures[-1].done():
                        futures.pop().result()
                    try:
                        if not futures:
                            asked[index] = _step(parts[index], wanted)
                    except StopIteration as stop:
                        results[index] = stop.value
                        del waiting[index]
                # Servers get their work first, and do it while this process does its own.
                for function in sorted(wanted, key=lambda function: not isinstance(function, Streamed)):
                    self._do(function, [request for request in wanted[function] if request not in function._known])
                for index, each in asked.items():
                    waiting[index] = [f._known[request] for f in each if isinstance(f, Streamed) for request in each[f]]
                if not asked or len(self._started) > started:  # a lane goes on until it has work under way
                    lane = next(lanes)
                if waiting and not asked and count == 1:
                    self._news.wait(1)  # on Windows, Ctrl-C does not end a wait
        finally:
            for index in waiting:
                parts[index].close()
        return results

    def _do(self, function: Batched[Any, Any], requests: list[Any]) -> None:
        outcomes = function._work(requests) if requests else []
        function._known.update(zip(requests, outcomes, strict=True))
        self._doubtful += [(function, r) for r in requests if isinstance(function._known[r], Exception | Future)]
        if isinstance(function, Streamed):
            _OVERTAKING.set(True)
            if self._bar is None:
                self._bar = progress(None, "calls")
            for future in outcomes:
                self._started.append(future)
                future.add_done_callback(self._done)

    def _done(self, _: Future[Any]) -> None:
        self._news.set()
        self._bar.update()

    def end(self) -> None:
        try:
            wind_up(self._started)
        finally:
            for function, request in self._doubtful:  # so that the next run tries them again
                if has_failed(function._known.get(request)):
                    del function._known[request]
            if self._bar is not None:
                self._bar.close()
