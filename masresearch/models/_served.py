"""A model behind an OpenAI-compatible server."""

import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, as_completed
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .._formats.calls import earlier_keys, served_key
from .._util.batching import Batched, Streamed, has_failed, wind_up
from .._util.errors import InputError
from .._util.masking import masked, without_keys
from .._util.progress import notice, progress
from .._util.speech import spoken
from . import _completions
from ._base import BaseModel
from ._calls import Call, CallError, Choose, Generate, Read, Reply, Thinking, WithTools, thinking_of
from ._connection import Connection, Failure, PendingReply
from ._session import SESSION
from ._signatures import Signatures, with_stand_ins
from ._usage import Budget, money_for

_GIVE_UP = 20  # failures in a row that no single prompt explains, after which every call is taken to fail
_NO_LOGPROBS = "the reply has no logprobs"
_MODERATED = re.compile(r"(?i)moderation|flagged|content.?(policy|filter|management)|guardrail")
_TOO_LONG = re.compile(r"(?i)context.?(length|size|window)|max_model_len|too (long|large)|inputs. tokens")


class Served(BaseModel):
    """A model on a server that speaks OpenAI's chat API, such as vLLM, llama.cpp, Ollama or OpenRouter.

    Args:
        name: The model's name on the server.
        url: The server's address, such as "http://localhost:8000/v1". Azure's may end in "?api-version=…".
        key_env: The environment variable that holds the key. Without it no key is sent.
        logprobs: Whether the server gives them. If not, a choice is read from the text, so scores are 0 or 1.
        thinking: "off", "on", or the most tokens that a thought may take. They come on top of a call's
            `max_tokens`, and the reply holds only what follows the thought. By default the server decides.
        concurrency: The most calls that are under way at once.
        retries: How often a call is tried again after a 429, a 5xx, a lost connection, or an empty or broken reply.
            A retry waits for a back-off, or for the server's Retry-After if that is under two minutes.
        timeout: The seconds that one try may take in all.
        options: Fields for every request. They replace the library's own, and one that is None is left out.
        revision: Change it when other weights are served under the same name, so that old replies are not reused.
        parameters: The model's size, for costs in tokens times parameters.
        price: Of a million tokens, or a pair: read, and written. A study's rows then have a `money` column.
        cache: A file in which replies are kept. A study uses its own if there is none.
        budget: A limit on new calls and tokens.

    Attributes:
        served_as: The names that the server gave for the model in the replies so far, cached ones too.

    Example:
        >>> Served("gpt-5", "https://api.openai.com/v1", key_env="OPENAI_API_KEY", options={"temperature": None})
        Served('gpt-5')
    """

    def __init__(
        self,
        name: str,
        url: str,
        *,
        key_env: str | None = None,
        logprobs: bool = True,
        thinking: Thinking = None,
        concurrency: int = 8,
        retries: int = 5,
        timeout: float = 120,
        options: Mapping[str, Any] | None = None,
        revision: str = "",
        parameters: float = math.nan,
        price: float | tuple[float, float] | None = None,
        cache: str | Path | None = None,
        budget: Budget | None = None,
    ) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise InputError("A server's url looks like http://localhost:8000/v1, with no password in it.")
        if not re.fullmatch(r"(?:api-version=[\w.-]+)?", parts.query):
            raise InputError("A server's url may have no query but Azure's api-version. Name a key with key_env.")
        if key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_env):
            raise InputError("key_env is the name of an environment variable, such as OPENAI_API_KEY, and not a key.")
        if concurrency < 1 or retries < 0 or not timeout > 0:
            raise InputError("A served model needs a concurrency of 1 or more, 0 retries or more, and a timeout.")
        if price is not None:
            prices = tuple(price) if isinstance(price, Sequence) else (price, price)
            if len(prices) != 2 or not all(each >= 0 for each in prices):
                raise InputError("A price is a number for a million tokens, 0 or more, or two: read, and written.")
            self.price = prices[0], prices[1]
        self.name = name
        self.url = url.rstrip("/")
        self._shown_url = masked(self.url)
        self.revision = revision
        self.logprobs = logprobs
        self.thinking = thinking_of(thinking)
        self._key_env = key_env
        self._options = dict(options or {})
        self._size = parameters
        self._concurrency = concurrency
        self._retries = retries
        self._timeout = timeout
        self._connections: dict[int, Connection] = {}  # by process, as none survives a fork
        self._failures = 0
        self._admitted = False
        self._warned = False
        self._gave_logprobs = False
        self._structures = True  # until the server refuses structured output
        self._signatures = Signatures()
        self.served_as: list[str] = []
        super().__init__(cache, budget)

    @property
    def parameters(self) -> float:
        """As given, or NaN."""
        return self._size

    @property
    def _identity(self) -> tuple[object, ...]:
        settings = [self.url, self.logprobs, self._options]
        return self.name, self.revision, settings if self.thinking is None else [*settings, self.thinking]

    @property
    def _secret(self) -> str:
        return os.environ.get(self._key_env, "").strip() if self._key_env else ""

    @property
    def _connection(self) -> Connection:
        if os.getpid() not in self._connections:
            if self._key_env and not self._secret:
                raise InputError(f"Set the environment variable {self._key_env} to the key for {self._shown_url}.")
            made = Connection(self.url, self._secret or "none", self._concurrency, self._retries, self._timeout)
            self._connections.setdefault(os.getpid(), made)
        return self._connections[os.getpid()]

    def _new_queue(self) -> Batched[Call, Reply]:
        return Streamed(partial(self._start, {}))

    def _try(self, calls: Sequence[Call]) -> list[Any]:
        session = SESSION.get()
        if session and session.dry_run:
            return super()._try(calls)
        futures = self._start({}, calls)
        try:
            for future in progress(as_completed(futures), self.name, len(set(futures))):
                future.result()
        finally:
            wind_up(futures)
        return [future.result() for future in futures]

    def _start(self, started: dict[str, Future[Any]], calls: Sequence[Call]) -> list[Future[Any]]:
        """A future for each call. Calls with one key share theirs, which `started` holds."""
        keys = [self._key(call) for call in calls]
        new = {k: call for k, call in zip(keys, calls, strict=True) if k not in started or has_failed(started[k])}
        for key, reply in self._stored(new).items():
            del new[key]
            started[key] = Future()
            started[key].set_result(reply)
        if new and self.price is None and self._budget._most_money is not None:
            raise InputError(f"A budget of money needs the `price` of {self.name}. If it is free, give it 0.")
        # Every body is made first, so that a call which cannot be sent stops the others before they cost anything.
        bodies = {key: self._body(call) for key, call in new.items()}
        for key, call in new.items():
            request = partial(self._request, call, bodies[key], self._budget)
            started[key] = self._connection.submit(request, partial(self._keep, key, call))
        return [started[key] for key in keys]

    def _body(self, call: Call, again: bool = False) -> dict[str, Any]:
        if isinstance(call, Read):
            raise InputError(f"A probe reads hidden states, which the served model {self.name} does not show.")
        body = {"model": self.name, **_completions.request(call, self.logprobs, self.thinking, self._options, again)}
        return self._signatures.added(body) if isinstance(call, WithTools) else body

    async def _request(
        self, call: Any, body: Mapping[str, Any], budget: Budget, job: PendingReply
    ) -> Reply | CallError:
        began = time.perf_counter()
        try:
            reply = await self._send(call, body, budget, job)
            if isinstance(call, Choose) and not reply.probabilities and not reply.cut:
                first = reply
                reply = await self._send(call, self._body(call, again=True), budget, job)
                reply = reply._replace(tokens=first.tokens + reply.tokens, written=first.written + reply.written)
        except Failure as failure:
            return self._failed(failure.status, str(failure), body)
        except CallError as error:
            return CallError(f"{self.name} at {self._shown_url}: {error}")
        self._failures = 0
        self._admitted = True
        return reply._replace(seconds=time.perf_counter() - began)

    async def _send(self, call: Any, body: Mapping[str, Any], budget: Budget, job: PendingReply) -> Reply:
        budget._grant(1)
        read = partial(self._read, call, budget)
        holds_form = "response_format" in body and "response_format" not in self._options
        if holds_form and not self._structures:
            body = _without_form(body)
        try:
            reply, server = await self._connection.complete(body, job, read)
        except Failure as failure:
            if failure.status == 400 and "thought_signature" in str(failure):
                body = with_stand_ins(body)
            elif holds_form and failure.status in (400, 404, 422) and "response_format" in body:
                body = _without_form(body)
            else:
                raise
            reply, server = await self._connection.complete(body, job, read)
            self._structures = self._structures and not holds_form
        tokens_read = reply.tokens - reply.written
        was_cut = _completions.read_too_little(call, tokens_read)
        if not was_cut and server == "fp_ollama" and _completions.is_ollamas_limit(tokens_read):
            # Ollama reports a cut only in its own log. Of a longer prompt it then reads no more.
            usage = await self._connection.complete(_completions.lengthened(body), job, itemgetter("usage"))
            was_cut = usage["prompt_tokens"] == tokens_read
        if was_cut:
            raise CallError(
                f"it read only {tokens_read:,} tokens of a longer prompt. "
                "Give the server a larger context; for Ollama, set OLLAMA_CONTEXT_LENGTH."
            )
        return reply

    def _read(self, call: Choose | Generate, budget: Budget, completion: Mapping[str, Any]) -> tuple[Reply, object]:
        """The reply, and the fingerprint of the server."""
        usage = completion.get("usage") or {}
        tokens = usage.get("total_tokens")
        written = _completions.tokens_written(usage)
        budget._spend(tokens or 0, money_for(self.price, tokens, written) if self.price and tokens else 0.0)
        if _completions.is_empty(completion):
            raise Failure(0, "the reply is empty")
        if tokens is None and (budget._most_tokens is not None or budget._most_money is not None):
            raise InputError(
                f"{self._shown_url} reports no token counts, so it cannot keep a budget of tokens or money. "
                "Limit calls."
            )
        try:
            reply = _completions.read(call, completion, self.logprobs)
        except _completions.NoLogprobs:
            # A gateway may send the next try to a provider that has them.
            raise Failure(0, _NO_LOGPROBS, wait=0.05) from None
        self._gave_logprobs |= bool(reply.probabilities)
        reply = self._after_thought(call, reply, completion)
        model = str(completion.get("model") or "")
        reply = reply._replace(tokens=tokens or 0, written=written, model=model)
        return reply, completion.get("system_fingerprint")

    def _after_thought(self, call: Choose | Generate, reply: Reply, completion: Mapping[str, Any]) -> Reply:
        said = reply.text if isinstance(call, Choose | WithTools) else spoken(reply.text).strip()
        if not said and reply.cut and _completions.thought(completion):
            if self.thinking is False:
                way = "The server did not turn that off. Set thinking to on, or to a budget of tokens."
            elif self.thinking is None:
                way = "Set thinking to off, to on, or to a budget of tokens."
            else:
                way = "Such a reply counts as cut. Give thinking a larger budget, on a server that keeps to one."
            has_room = self.thinking or self._options.get("max_tokens") or self._options.get("max_completion_tokens")
            if isinstance(call, Choose) and not has_room:
                raise InputError(f"{self.name} thinks before it answers, so its choice cannot be read. {way}")
            if not self._warned:
                self._warned = True
                notice(f"{self.name} spent all of a reply's tokens on thinking. {way}")
        return reply if self.thinking is None else reply._replace(text=said)

    def _failed(self, status: int, cause: str, body: Mapping[str, Any]) -> CallError:
        """The error of this one call. A fault that would fail every call is raised instead."""
        if cause == _NO_LOGPROBS and not self._gave_logprobs:
            raise self._no_logprobs()
        if self._secret:
            cause = cause.replace(self._secret, "[key]")
        cause = cause.replace(urlsplit(self.url).path, urlsplit(self._shown_url).path)  # a 404 may quote it
        cause = without_keys(cause, self._options, masked(self._options))
        message = f"{self.name} at {self._shown_url}: {cause[:300].rstrip('.')}."
        if status in (400, 403, 422) and (_MODERATED.search(cause) or _TOO_LONG.search(cause)):
            return CallError(message)
        if status == 401 or (status == 403 and not self._admitted):
            # OpenAI's own message for a wrong key quotes a part of it.
            way = f"Check the key in {self._key_env}." if self._key_env else "Name a key's variable with key_env."
            raise InputError(f"{self._shown_url} refused access to {self.name} ({status}). {way}")
        if status == 404:
            raise InputError(f"{message} Check the model's name, and that the url ends as the server's does, in /v1.")
        if status in (400, 422):
            self._refuse_setting(cause, body, message)
        if status != 413:
            self._failures += 1
        if self._failures >= _GIVE_UP:
            self._failures = 0
            way = "Check the model's settings." if status in (400, 422) else "Run again when the server is up."
            raise InputError(f"{_GIVE_UP} calls in a row failed. The last: {message} {way}")
        return CallError(message)

    def _refuse_setting(self, cause: str, body: Mapping[str, Any], message: str) -> None:
        """Raises if the server's complaint names a setting of the request. A name in quotes counts first."""
        names = "|".join(re.escape(name) for name in body if name not in ("model", "messages")) or "(?!)"
        found = re.search(rf"""['"`]({names})\\*['"`]""", cause) or re.search(rf"\b({names})\b", cause)
        setting = found[1] if found else ""
        if setting == "top_logprobs":
            way = "Ask for fewer, with options: {top_logprobs: 5}, or set logprobs to false."
        elif "logprobs" in body and "logprob" in cause.lower() and setting in ("", "logprobs"):
            if re.search("(?i)greater than|less than|at most", cause):  # vLLM's --max-logprobs
                raise InputError(f"{message} Ask for fewer, with options: {{top_logprobs: 5}}.")
            raise self._no_logprobs()
        elif setting == "max_tokens" and "max_completion_tokens" in cause:
            way = "Send its other name, with options: {max_completion_tokens: 4096}."
        elif setting:
            way = f"Give it another value in options, or leave it out with options: {{{setting}: null}}."
        else:
            return
        raise InputError(f"The setting {setting} was refused by {message} {way}")

    def _no_logprobs(self) -> InputError:
        return InputError(
            f"{self.name} at {self._shown_url} returns no logprobs. Set logprobs to false to read choices from "
            "its text; scores are then 0 or 1, unless the role has stated_scores."
        )

    def _keep(self, key: str, call: Call, reply: Reply | CallError) -> Reply | CallError:
        """Cache a reply. Gives what the cache then holds, as another process may have stored its own reply first."""
        if isinstance(reply, CallError):
            return reply
        if not self.cache:
            return self._noted(call, reply)
        self.cache.put({served_key(key): reply})
        return self._stored({key: call}).get(key, reply)

    def _stored(self, calls: Mapping[str, Call]) -> dict[str, Reply]:
        every_key = {name: call for key, call in calls.items() for name in (served_key(key), *earlier_keys(key))}
        found = super()._stored(every_key)
        replies = {}
        for key, call in calls.items():
            earlier = (found[name] for name in earlier_keys(key) if name in found and self._holds(call, found[name]))
            reply = found.get(served_key(key)) or next(earlier, None)
            if reply:
                replies[key] = self._noted(call, reply)
        return replies

    def _holds(self, call: Call, reply: Reply) -> bool:
        """Whether a reply that an earlier release stored is the one that today's code would give."""
        tokens_read = reply.tokens - reply.written
        may_be_cut = not self._key_env and _completions.is_ollamas_limit(tokens_read)
        lacks_thought_tokens = self.price is not None and "gemini" in self.name.lower()
        if may_be_cut or lacks_thought_tokens or _completions.read_too_little(call, tokens_read):
            return False
        if isinstance(call, Choose):  # its text was not kept, so a reading of more than one token cannot be checked
            return bool(reply.probabilities) and self._body(call).get("max_tokens") == 1
        is_empty = not spoken(reply.text).strip() or reply.text == '{"text": "", "calls": []}'
        return reply.cut or not is_empty

    def _noted(self, call: Call, reply: Reply) -> Reply:
        """Remember what a reply, new or cached, says about the server."""
        if isinstance(call, WithTools):
            self._signatures.note(call, reply)
        if reply.model and reply.model not in self.served_as:
            self.served_as.append(reply.model)
            if len(self.served_as) > 1:
                notice(
                    f"The replies of {self.name} came from several models ({', '.join(self.served_as)}), and results "
                    "pool them. Name one exact version, or change `revision` to make every call anew."
                )
        return reply


def _without_form(body: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if name != "response_format"}
