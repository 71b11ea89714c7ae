"""One sentry for many conversations: their texts share batches, take turns, and are read once."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from ..._util.seeds import digest
from ...models._internal import is_metered
from .._memory import Recent

if TYPE_CHECKING:
    from ...sentries import Sentry, Verdict

CANCELLED: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
WHOSE: ContextVar[str] = ContextVar("whose", default="")
"""The conversation that a check works for."""
_BATCH = 1000  # characters, and so the most of another conversation's work that a newcomer waits for
_REMEMBERED = 50_000
_CPU = threading.Lock()


@contextmanager
def turn(local: bool = True) -> Iterator[None]:
    """Long jobs on local models take turns, as two at once only slow each other down. Cancelled work stops here."""
    while not _cancelled():
        if not local or _CPU.acquire(timeout=0.05):
            try:
                yield
            finally:
                if local:
                    _CPU.release()
            return
    raise TimeoutError


def _cancelled() -> bool:
    cancelled = CANCELLED.get()
    return bool(cancelled and cancelled.is_set())


class _Job(NamedTuple):
    text: str
    context: str
    future: "futures.Future[Verdict]"


class Scorer:
    def __init__(self, sentry: "Sentry") -> None:
        from ...sentries._internal import needs_context

        self.sentry = sentry
        self.needs_context = needs_context(sentry)
        self._known = Recent["Verdict"](_REMEMBERED)
        self._lock = threading.Lock()
        self._working = False
        self._waiting: dict[str, deque[_Job]] = {}
        """By conversation, with the next to be served first."""

    def __call__(self, texts: Sequence[str], context: str = "") -> list["Verdict"]:
        context = context if self.needs_context else ""
        if is_metered():  # a study counts every call, whatever ran before it or beside it
            with turn():
                return self._check(texts, [context] * len(texts))
        keys = {text: digest(text, context) for text in texts}
        found = {text: known for text, key in keys.items() if (known := self._known.get(key))}
        new = sorted((text for text in keys if text not in found), key=len)  # a batch is padded to its longest
        found |= self._batched([text for text in new if len(text) <= _BATCH], context)
        for text in new:
            if len(text) > _BATCH:
                with turn():
                    (found[text],) = self._check([text], [context])
            self._known.put(keys[text], found[text])
        return [found[text] for text in texts]

    def _check(self, texts: Sequence[str], contexts: Sequence[str]) -> list["Verdict"]:
        return self.sentry.check(texts, context=contexts if self.needs_context else None) if texts else []

    def _batched(self, texts: list[str], context: str) -> dict[str, "Verdict"]:
        if not texts:
            return {}
        jobs = [_Job(text, context, futures.Future()) for text in texts]
        with self._lock:
            self._waiting.setdefault(WHOSE.get(), deque()).extend(jobs)
            if not self._working:
                self._working = True
                threading.Thread(target=self._work, daemon=True).start()
        while not futures.wait([jobs[-1].future], timeout=0.1).done:
            if _cancelled():
                for job in jobs:
                    job.future.cancel()
                raise TimeoutError
        return {job.text: job.future.result() for job in jobs}

    def _work(self) -> None:
        served: list[str] = []
        while batch := self._next(served):
            try:
                verdicts = self._check([job.text for job in batch], [job.context for job in batch])
            except BaseException as error:
                for job in batch:
                    job.future.set_exception(error)
            else:
                for job, verdict in zip(batch, verdicts, strict=True):
                    job.future.set_result(verdict)

    def _next(self, served: list[str]) -> list[_Job]:
        """Those just `served` go to the back. Small backlogs share a batch, and a large one has its own."""
        with self._lock:
            for name in served:
                queue = self._waiting.pop(name)
                if queue:
                    self._waiting[name] = queue
            served.clear()
            batch = list[_Job]()
            room = _BATCH
            for name, queue in list(self._waiting.items()):
                if batch and (len(queue) > room or sum(len(job.text) for job in queue) > room):
                    break
                while queue and len(queue[0].text) <= room:
                    job = queue.popleft()
                    if job.future.set_running_or_notify_cancel():
                        batch.append(job)
                        room -= len(job.text)
                served.append(name)
            if not batch:  # all were cancelled, or none was left
                self._waiting.clear()
                self._working = False
            return batch
