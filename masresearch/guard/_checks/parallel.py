"""Runs an event's experts side by side, under one time limit, for a caller that is plain or async."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent import futures
from functools import cache
from typing import Any

from .scoring import CANCELLED

Jobs = Mapping[str, Callable[[], Any]]


def run(jobs: Jobs, seconds: float | None) -> dict[str, Any]:
    """By name, what each job returned or raised. One that is late is cancelled, and gives a TimeoutError."""
    if seconds is None:  # a question to a person stays in the caller's thread, where Ctrl-C and a GUI work
        return {name: _here(job) for name, job in jobs.items()}
    with _Started(jobs, None) as started:
        futures.wait(started.futures.values(), seconds)
        return started.outcomes()


async def run_async(jobs: Jobs, seconds: float | None) -> dict[str, Any]:
    with _Started(jobs, asyncio.get_running_loop()) as started:
        await asyncio.wait(map(asyncio.wrap_future, started.futures.values()), timeout=seconds)
        return started.outcomes()


class _Started:
    """Each job has a thread of its own: in a pool, jobs that hang would leave no thread for later events."""

    def __init__(self, jobs: Jobs, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop
        self._cancelled = threading.Event()
        self._awaited: list[futures.Future[Any]] = []
        self.futures = {name: futures.Future[Any]() for name in jobs}
        for name, job in jobs.items():
            self.futures[name].set_running_or_notify_cancel()
            work = contextvars.copy_context().run
            threading.Thread(target=work, args=(self._work, job, self.futures[name]), daemon=True).start()

    def __enter__(self) -> "_Started":
        return self

    def __exit__(self, *_: object) -> None:
        self._cancelled.set()
        for future in self._awaited:
            future.cancel()

    def outcomes(self) -> dict[str, Any]:
        return {name: future.result() if future.done() else TimeoutError() for name, future in self.futures.items()}

    def _work(self, job: Callable[[], Any], future: "futures.Future[Any]") -> None:
        CANCELLED.set(self._cancelled)
        try:
            outcome = job()
            if inspect.isawaitable(outcome):
                # On the caller's loop, if it has one, since the job's own clients may be bound to it.
                self._awaited.append(
                    inner := asyncio.run_coroutine_threadsafe(_wait(outcome), self._loop or _spare_loop())
                )
                if self._cancelled.is_set():
                    inner.cancel()
                outcome = inner.result()
        except BaseException as error:
            outcome = error
        future.set_result(outcome)


def _here(job: Callable[[], Any]) -> Any:
    try:
        outcome = job()
        if inspect.isawaitable(outcome):
            return asyncio.run_coroutine_threadsafe(_wait(outcome), _spare_loop()).result()
    except Exception as error:
        return error
    return outcome


async def _wait(awaitable: Any) -> Any:
    return await awaitable


@cache
def _spare_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
