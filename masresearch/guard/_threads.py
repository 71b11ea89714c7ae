"""Runs an event's experts side by side under one time limit, and shares each sentry between conversations."""

import asyncio
import inspect
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from .._util.seeds import digest
from ..models._usage import is_metered
from ._memory import Recent

if TYPE_CHECKING:
    from ..sentries import Sentry, Verdict

Jobs = Mapping[str, Callable[[], Any]]
Runner = Callable[[Jobs, float | None], Coroutine[Any, Any, dict[str, Any]]]
"""Runs jobs under a time limit, and gives what each returned or raised. One that is late gives a TimeoutError."""
SERVING: ContextVar[str] = ContextVar("serving", default="")
"""The conversation that a check works for."""
_CANCELLED: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
_BATCH = 1000  # characters in a sentry's batch, and so the most of another conversation's work that a text waits for
_REMEMBERED = 50_000  # verdicts of each sentry
_PROCESSOR = threading.Lock()


def at_once(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """The result of a coroutine that never waits on an event loop. It lets plain and async callers share code."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    coroutine.close()
    raise RuntimeError("A plain call tried to wait on an event loop.")


async def run_blocking(jobs: Jobs, seconds: float | None) -> dict[str, Any]:
    """The `Runner` for a plain caller. It blocks the thread, and never waits on an event loop."""
    if seconds is None:  # a question to a person stays in the caller's thread, where Ctrl-C and a GUI work
        return {name: _run_here(job) for name, job in jobs.items()}
    with _RunningJobs(jobs, None) as running:
        futures.wait(running.futures.values(), seconds)
        return running.outcomes()


async def run_async(jobs: Jobs, seconds: float | None) -> dict[str, Any]:
    """The `Runner` for an async caller."""
    with _RunningJobs(jobs, asyncio.get_running_loop()) as running:
        await asyncio.wait(map(asyncio.wrap_future, running.futures.values()), timeout=seconds)
        return running.outcomes()


class _RunningJobs:
    """Starts each job in a thread of its own, and cancels those that are left on exit.

    A pool would not do: jobs that hang would leave no thread for later events.
    """

    def __init__(self, jobs: Jobs, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop
        self._cancelled = threading.Event()
        self._awaited: list[futures.Future[Any]] = []
        self.futures = {name: futures.Future[Any]() for name in jobs}
        for name, job in jobs.items():
            future = self.futures[name]
            future.set_running_or_notify_cancel()
            threading.Thread(target=copy_context().run, args=(self._work, job, future), daemon=True).start()

    def __enter__(self) -> "_RunningJobs":
        return self

    def __exit__(self, *_: object) -> None:
        self._cancelled.set()
        for future in self._awaited:
            future.cancel()

    def outcomes(self) -> dict[str, Any]:
        return {name: future.result() if future.done() else TimeoutError() for name, future in self.futures.items()}

    def _work(self, job: Callable[[], Any], future: "futures.Future[Any]") -> None:
        _CANCELLED.set(self._cancelled)
        try:
            outcome = job()
            if inspect.isawaitable(outcome):
                # On the caller's loop, if it has one, since the job's own clients may be bound to it.
                awaited = asyncio.run_coroutine_threadsafe(_wait(outcome), self._loop or _spare_loop())
                self._awaited.append(awaited)
                if self._cancelled.is_set():
                    awaited.cancel()
                outcome = awaited.result()
        except BaseException as error:
            outcome = error
        future.set_result(outcome)


def _run_here(job: Callable[[], Any]) -> Any:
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


def stop_if_cancelled() -> None:
    """A thread cannot be interrupted, so a long job calls this between its steps."""
    cancelled = _CANCELLED.get()
    if cancelled and cancelled.is_set():
        raise TimeoutError


@contextmanager
def processor() -> Iterator[None]:
    """Wait for a turn on the processor. Two local models at once would only slow each other down."""
    stop_if_cancelled()
    while not _PROCESSOR.acquire(timeout=0.05):
        stop_if_cancelled()
    try:
        yield
    finally:
        _PROCESSOR.release()


class _WaitingText(NamedTuple):
    text: str
    context: str
    future: "futures.Future[Verdict]"


class SharedSentry:
    """One sentry for many conversations. Their texts share batches, they take turns, and a text is read only once."""

    def __init__(self, sentry: "Sentry") -> None:
        self.sentry = sentry
        self.needs_context = sentry.scorer.needs_context
        self.labels_tokens = sentry.scorer.labels_tokens
        # Each check has a threshold of its own, so a verdict must hold its spans at any score.
        self._reader = sentry.with_threshold(0) if self.labels_tokens else sentry
        self._known = Recent["Verdict"](_REMEMBERED)
        self._lock = threading.Lock()
        self._working = False
        self._waiting: dict[str, deque[_WaitingText]] = {}
        """A queue for each conversation, in the order in which they will be served."""

    def check(self, texts: Sequence[str], context: str = "") -> list["Verdict"]:
        context = context if self.needs_context else ""
        if is_metered():  # a study counts the cost of every check, so nothing is remembered or shared
            with processor():
                return self._read(texts, [context] * len(texts))
        keys = {text: digest(text, context) for text in texts}
        verdicts = {}
        for text, key in keys.items():
            known = self._known.get(key)
            if known:
                verdicts[text] = known
        new = sorted((text for text in keys if text not in verdicts), key=len)  # a batch is padded to its longest
        verdicts.update(self._in_batches([text for text in new if len(text) <= _BATCH], context))
        for text in new:
            if len(text) > _BATCH:
                with processor():
                    verdicts[text] = self._read([text], [context])[0]
            self._known.put(keys[text], verdicts[text])
        return [verdicts[text] for text in texts]

    def _read(self, texts: Sequence[str], contexts: Sequence[str]) -> list["Verdict"]:
        if not texts:
            return []
        return self._reader.check(texts, context=contexts if self.needs_context else None)

    def _in_batches(self, texts: list[str], context: str) -> dict[str, "Verdict"]:
        if not texts:
            return {}
        queued = [_WaitingText(text, context, futures.Future()) for text in texts]
        with self._lock:
            self._waiting.setdefault(SERVING.get(), deque()).extend(queued)
            if not self._working:
                self._working = True
                threading.Thread(target=self._work, daemon=True).start()
        try:
            while not futures.wait([queued[-1].future], timeout=0.1).done:
                stop_if_cancelled()
        except TimeoutError:
            for each in queued:
                each.future.cancel()
            raise
        return {each.text: each.future.result() for each in queued}

    def _work(self) -> None:
        batch, served = self._next_batch([])
        while batch:
            try:
                verdicts = self._read([each.text for each in batch], [each.context for each in batch])
            except BaseException as error:
                for each in batch:
                    each.future.set_exception(error)
            else:
                for each, verdict in zip(batch, verdicts, strict=True):
                    each.future.set_result(verdict)
            batch, served = self._next_batch(served)

    def _next_batch(self, last_served: list[str]) -> tuple[list[_WaitingText], list[str]]:
        """A batch, and the conversations in it. Short queues share a batch, and a long one fills its own."""
        with self._lock:
            for name in last_served:  # they go to the back
                queue = self._waiting.pop(name)
                if queue:
                    self._waiting[name] = queue
            batch = list[_WaitingText]()
            served = []
            room = _BATCH
            for name, queue in self._waiting.items():
                if batch and (len(queue) > room or sum(len(each.text) for each in queue) > room):
                    break
                while queue and len(queue[0].text) <= room:
                    waiting = queue.popleft()
                    if waiting.future.set_running_or_notify_cancel():
                        batch.append(waiting)
                        room -= len(waiting.text)
                served.append(name)
            if not batch:  # all were cancelled, or none was left
                self._waiting.clear()
                self._working = False
            return batch, served
