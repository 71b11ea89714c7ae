"""A model behind an OpenAI-compatible server."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from urllib.parse import urlsplit

from .._util.errors import InputError
from .._util.progress import progress
from .._util.seeds import digest
from .._util.thinking import spoken
from ._base import BaseModel
from ._budget import Budget, OutOfBudget
from ._calls import Call, CallError, Choose, Generate, Reply, turns

_TOP = 20  # the most alternatives that OpenAI returns
_LEAST = 0.01  # of the first token's probability that must fall on the choices
_GIVE_UP = 20  # failures in a row that were the server's, after which it counts as down


class Served(BaseModel):
    """The model `name` on the server at `url`, such as "http://localhost:8000/v1".

    `key_env` names the environment variable with the key. Without it no key is sent. At most `concurrency` calls are
    under way. A 429, a 5xx or a lost connection is retried after a back-off, or the server's Retry-After if that is
    under two minutes. With `logprobs=False` a choice is read from the reply's text, so scores are 0 or 1.
    `options` go into every request. Change `revision` when other weights are served under the same name.
    `price` is that of a million tokens, or a pair: read, and written. A study's rows then have a `money` column.
    """

    def __init__(
        self,
        name: str,
        url: str,
        *,
        key_env: str | None = None,
        logprobs: bool = True,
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
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise InputError("A server's url looks like http://localhost:8000/v1, with no password or query in it.")
        if key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_env):
            raise InputError("key_env is the name of an environment variable, such as OPENAI_API_KEY, and not a key.")
        if concurrency < 1 or retries < 0 or not timeout > 0:
            raise InputError("A served model needs a concurrency of 1 or more, 0 retries or more, and a timeout.")
        if price is not None:
            prices = tuple(price) if isinstance(price, Sequence) else (price, price)
            if len(prices) != 2 or not all(each >= 0 for each in prices):
                raise InputError("A price is a number for a million tokens, 0 or more, or two: read, and written.")
            self.price = prices[0], prices[1]
        self.name, self.url, self.revision, self.logprobs = name, url.rstrip("/"), revision, logprobs
        self._key_env, self._options, self._size = key_env, dict(options or {}), parameters
        self._concurrency, self._retries, self._timeout, self._failures = concurrency, retries, timeout, 0
        super().__init__(cache, budget)

    @property
    def parameters(self) -> float:
        return self._size

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.revision, [self.url, self.logprobs, self._options]

    @cached_property
    def _client(self) -> Any:
        from openai import OpenAI

        key = os.environ.get(self._key_env, "").strip() if self._key_env else "none"
        if not key:
            raise InputError(f"Set the environment variable {self._key_env} to the key for {self.url}.")
        return OpenAI(base_url=self.url, api_key=key, max_retries=self._retries, timeout=self._timeout)

    def _answer(self, calls: Sequence[Call]) -> Iterator[dict[int, Reply | CallError]]:
        """Calls under way are paid for, so they are finished and handed on before any error is raised."""
        client, waiting = self._client, list(enumerate(calls))[::-1]
        stop: BaseException | None = None
        running: dict[Future[Reply | CallError], int] = {}
        with ThreadPoolExecutor(self._concurrency) as pool, progress(None, self.name, len(calls)) as bar:
            while running or (waiting and not stop):
                try:
                    while waiting and not stop and len(running) < self._concurrency:
                        self._budget._grant(1)
                        index, call = waiting.pop()
                        running[pool.submit(copy_context().run, self._request, client, call)] = index
                except OutOfBudget as error:
                    stop = error
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index = running.pop(future)
                    if future.exception():
                        stop = future.exception()
                    else:
                        bar.update()
                        yield {index: future.result()}
        if stop:
            raise stop

    def _request(self, client: Any, call: Call) -> Reply | CallError:
        import openai

        began = time.perf_counter()
        try:
            response = client.chat.completions.create(**self._body(call))
            reply = self._parse(call, response.choices[0])
        except openai.APIError as error:
            cause = str(error).replace(client.api_key, "[key]") if self._key_env else str(error)
            return self._failed(getattr(error, "status_code", 0), cause)
        except InputError:
            raise
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            return self._failed(0, f"the reply is not a chat completion ({error})")
        self._failures = 0
        tokens = getattr(response.usage, "total_tokens", None)
        if tokens is None and self._budget._limits[1] is not None:
            raise InputError(f"{self.url} reports no token counts, so it cannot keep a budget of tokens. Limit calls.")
        self._budget._spend(tokens or 0)
        written = getattr(response.usage, "completion_tokens", None) or 0
        return reply._replace(tokens=tokens or 0, seconds=time.perf_counter() - began, written=written)

    def _failed(self, status: int, cause: str) -> CallError:
        # OpenAI's own message for a wrong key quotes a part of it.
        if status in (401, 403):
            way = f"Check the key in {self._key_env}." if self._key_env else "Name a key's variable with key_env."
            raise InputError(f"{self.url} refused access to {self.name} ({status}). {way}")
        message = f"{self.name} at {self.url}: {cause[:300].rstrip('.')}."
        if status == 404:
            raise InputError(f"{message} Check the model's name, and that the url ends as the server's does, in /v1.")
        if status in (400, 422) and "logprob" in cause:
            raise self._no_logprobs()
        self._failures += status not in (400, 413, 422)
        if self._failures >= _GIVE_UP:
            self._failures = 0
            raise InputError(f"{_GIVE_UP} calls in a row failed. The last: {message} Run again when the server is up.")
        return CallError(message)

    def _no_logprobs(self) -> InputError:
        return InputError(
            f"{self.name} at {self.url} returns no logprobs. Set logprobs to false to read choices from its text; "
            "scores are then 0 or 1, unless the role has stated_scores."
        )

    def _body(self, call: Call) -> dict[str, Any]:
        body: dict[str, Any]
        if isinstance(call, Generate):
            prompt, body = call.prompt, {"max_tokens": call.max_tokens, "temperature": call.temperature}
            if call.temperature:
                body["seed"] = int(digest(call.prompt, call.sample)[:7], 16)
        elif isinstance(call, Choose):
            prompt, body = _labelled(call)[0], {"max_tokens": 1 if self.logprobs else 16, "temperature": 0}
            body |= {"logprobs": True, "top_logprobs": _TOP} if self.logprobs else {}
        else:
            raise InputError(f"A probe reads hidden states, which the served model {self.name} does not show.")
        if "max_completion_tokens" in self._options:
            del body["max_tokens"]
        return {
            "model": self.name,
            "messages": turns(call._replace(prompt=prompt)),
            **body,
            "extra_body": self._options,
        }

    def _parse(self, call: Call, choice: Any) -> Reply:
        if choice.finish_reason == "content_filter":
            raise ValueError("the server's filter withheld it")
        text = (choice.message.content or "").strip()
        if not isinstance(call, Choose):
            return Reply(text, cut=choice.finish_reason == "length")
        labels = _labelled(call)[1]
        if self.logprobs:
            tokens = choice.logprobs and choice.logprobs.content
            if not tokens and not text:
                return Reply("")
            if not tokens or not tokens[0].top_logprobs:
                raise self._no_logprobs()
            said = [(each.token.strip(" \n(*"), math.exp(each.logprob)) for each in tokens[0].top_logprobs]
        else:
            said = [(_named(spoken(text)), 1.0)]
        shares = [math.fsum(chance for token, chance in said if _is(token, label)) for label in labels]
        if not (total := sum(shares)) >= _LEAST:
            return Reply("")
        return Reply(call.choices[shares.index(max(shares))], tuple(share / total for share in shares))


def _labelled(call: Choose) -> tuple[str, Sequence[str]]:
    """A server cannot be held to the choices, so it is asked for a label that takes one token."""
    if all(re.fullmatch(r"[A-Z]|yes|no", choice) for choice in call.choices):
        return f"{call.prompt}\nReply with only one of: {', '.join(call.choices)}.", call.choices
    if len(call.choices) > len(ascii_uppercase):
        raise InputError(f"A served model can choose among 26 choices, not {len(call.choices)}.")
    letters = ascii_uppercase[: len(call.choices)]
    listed = "".join(f"\n{letter}. {choice}" for letter, choice in zip(letters, call.choices, strict=True))
    return f"{call.prompt.removesuffix('Answer:').rstrip()}{listed}\nReply with only the letter.", letters


def _is(token: str, label: str) -> bool:
    return token == label if len(label) == 1 else token.lower() == label


def _named(text: str) -> str:
    """The label that a reply opens with, or gives as its answer. The "A" of "A dog barks" is no label."""
    found = re.match(r"(?i:.*?\banswer(?: is)?\b)?[\s:(*]*(\w+)(?=[.,:;!)*]|\s*$|\s*\n)", text.strip())
    return found[1] if found else ""
