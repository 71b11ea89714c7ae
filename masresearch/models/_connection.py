"""Requests to one server: so many at a time, each with a deadline and retries, on a background thread."""

import asyncio
import json
import os
import random
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache, partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from .._util.errors import InputError

_LONGEST_WAIT = 120  # seconds


class Failure(Exception):
    """A request got no reply that can be used. A `status` of 0 means that the server gave none."""

    def __init__(self, status: int, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.wait = wait

    @property
    def transient(self) -> bool:
        return self.status in (0, 408, 409, 429) or self.status >= 500


class PendingReply(Future[Any]):
    """Cancelling one that is under way lets its request finish, and ends its retries."""

    def __init__(self) -> None:
        super().__init__()
        self.unwanted = asyncio.Event()

    def cancel(self) -> bool:
        if not self.done():
            _loop(os.getpid()).call_soon_threadsafe(self.unwanted.set)
        return super().cancel()


class Connection:
    def __init__(self, url: str, key: str, concurrency: int, retries: int, timeout: float) -> None:
        from openai import AsyncOpenAI

        address, _, query = url.partition("?")
        # The client's own retries would miss an error under status 200, and its timeout restarts with every byte.
        self._client = AsyncOpenAI(
            base_url=address.removesuffix("/chat/completions"),
            default_query=dict(parse_qsl(query)),
            api_key=key,
            max_retries=0,
            timeout=None,
        )
        self._create = partial(self._client.chat.completions.with_raw_response.create, extra_headers=_headers(url, key))
        self._retries = retries
        self._timeout = timeout
        self._slots = asyncio.Semaphore(concurrency)
        self._loop = _loop(os.getpid())
        self._errors = list[Exception]()
        self._tasks: set[Future[None]] = set()
        weakref.finalize(self, _close, self._client, self._loop).atexit = False

    def submit(self, request: Callable[[PendingReply], Awaitable[Any]], keep: Callable[[Any], Any]) -> PendingReply:
        """The job's result is `keep(await request(job))`. If either raises, so do all jobs that are then waiting."""
        job = PendingReply()
        task = asyncio.run_coroutine_threadsafe(self._run(job, request, keep, len(self._errors)), self._loop)
        self._tasks.add(task)  # the loop holds its tasks only weakly
        task.add_done_callback(self._tasks.discard)
        return job

    async def _run(
        self, job: PendingReply, request: Callable[[PendingReply], Any], keep: Callable[[Any], Any], errors: int
    ) -> None:
        try:
            async with self._slots:
                if not job.set_running_or_notify_cancel():
                    return
                if len(self._errors) > errors:
                    job.set_exception(self._errors[errors])
                    return
                # The slot is held until the reply is kept, so that a kill loses no more calls than there are slots.
                job.set_result(await asyncio.to_thread(keep, await request(job)))
        except Exception as error:
            self._errors.append(error)
            job.set_exception(error)

    async def complete(self, body: Mapping[str, Any], job: PendingReply, read: Callable[[dict[str, Any]], Any]) -> Any:
        """What `read` makes of a chat completion. It may raise `Failure`, as this does after the last retry."""
        attempt = 0
        while True:
            try:
                return await self._attempt(body, read)
            except Failure as failure:
                if not failure.transient or attempt == self._retries:
                    raise
                back_off = 0.5 * 2 ** min(attempt, 4)
                wait = failure.wait or back_off * random.uniform(0.75, 1)
                with suppress(TimeoutError):
                    await asyncio.wait_for(job.unwanted.wait(), wait)
                if job.unwanted.is_set():
                    raise
            attempt += 1

    async def _attempt(self, body: Mapping[str, Any], read: Callable[[dict[str, Any]], Any]) -> Any:
        import openai

        try:
            async with asyncio.timeout(self._timeout):
                response = await self._create(model=body["model"], messages=[], extra_body=body)
        except TimeoutError:
            raise Failure(0, f"no whole reply came within the timeout of {self._timeout:g} s") from None
        except openai.APIStatusError as error:
            raise Failure(error.status_code, str(error), _told_to_wait(error.response.headers)) from None
        except openai.APIError as error:
            raise Failure(0, str(error)) from None
        try:
            return read(_completion(json.loads(response.content)))
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Failure(0, f"the reply is not a chat completion ({error!r})") from None


def _headers(url: str, key: str) -> dict[str, Any]:
    """The client takes headers from OpenAI's environment variables, and would send them to any server."""
    from openai import Omit

    parts = urlsplit(url)
    if f".{parts.hostname}".endswith(".api.openai.com"):
        return {}
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    headers: dict[str, Any] = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)], Omit())
    if parts.query:  # Azure's api-version
        return headers | {"Authorization": Omit(), "api-key": key}
    return headers | {"Authorization": f"Bearer {key}"}


def _completion(reply: dict[str, Any]) -> dict[str, Any]:
    """A gateway sends status 200 before it knows how the call ends, and puts a failure in the body."""
    error = reply.get("error") or reply["choices"][0].get("error")
    if error:
        code = str(error.get("code") if isinstance(error, dict) else "")
        raise Failure(int(code) if code.isdecimal() and 400 <= int(code) < 600 else 0, str(error))
    choice = reply["choices"][0]
    ending = choice.get("finish_reason")
    if ending == "length":
        choice.setdefault("message", {})  # Gemini may leave it out, if the thought took all the tokens
    if ending == "content_filter":
        raise Failure(400, "the server's filter withheld the reply")
    if ending in ("error", "abort", "insufficient_system_resource"):
        raise Failure(0, f"the server broke off the reply ({ending})")
    return reply


def _told_to_wait(headers: Mapping[str, str]) -> float | None:
    told = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif "," in told:  # a date
            seconds = parsedate_to_datetime(told).timestamp() - time.time()
        else:
            seconds = float(told)
    except ValueError:
        return None
    return seconds if 0 < seconds <= _LONGEST_WAIT else None


def _close(client: Any, loop: asyncio.AbstractEventLoop) -> None:
    asyncio.run_coroutine_threadsafe(client.close(), loop)


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, as its thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="masresearch servers", daemon=True).start()
    return loop
