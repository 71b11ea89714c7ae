"""Settings as they may be shown or stored: without keys."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .seeds import digest

_OF_KEYS = {"key", "apikey", "token", "secret", "password", "auth", "authorization", "credential", "cookie", "header"}
_URL = re.compile(r"(?i)(https?://)(?:[^/\s]*@)?([^/?#\s]*+)([^?#\s]*+)(\S*+)")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9]{20})(\w+ )?[\w.=+-]+")  # with "Bearer", or without
_LONGEST_KEY = 4096
_SHORTEST_KEY = 12  # a local server takes a word such as "EMPTY", which a prompt may well hold


def masked(value: Any, name: object = "", secret: bool = False) -> Any:
    """Without the texts that look like keys or stand under a key's name, and without what an address may hide."""
    secret = secret or _names_a_key(str(name))
    if isinstance(value, Mapping):
        return {key: masked(each, key, secret) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(masked(each, name, secret) for each in value)
    if not isinstance(value, str) or not value:
        return value
    if secret or (name != "revision" and len(value) <= _LONGEST_KEY and _RANDOM.fullmatch(value)):
        return _mask(value)
    url = _URL.fullmatch(value.strip())
    return _address(*url.groups()) if url else value


def without_keys(text: str, value: Any, shown: Any) -> str:
    """A text that may quote the settings in `value`, with each as it is `shown`."""
    if isinstance(value, Mapping):
        return without_keys(text, list(value.values()), list(shown.values()))
    if isinstance(value, list | tuple):
        for each, its_mask in zip(value, shown, strict=True):
            text = without_keys(text, each, its_mask)
    elif isinstance(value, str) and value != shown:
        text = text.replace(value, shown)
    return text


def known_keys(given: Iterable[str] = ()) -> list[str]:
    """The `given` keys, and the value of each environment variable that is named like one. The longest come first."""
    values = {*given, *(value.strip() for name, value in os.environ.items() if _names_a_key(name))}
    keys = [value for value in values if len(value) >= _SHORTEST_KEY and any(map(str.isalpha, value))]
    return sorted(keys, key=len, reverse=True)


def without(keys: Iterable[str], text: str) -> str:
    """A JSON text with these keys masked."""
    for key in keys:
        text = text.replace(json.dumps(key)[1:-1], _mask(key))
    return text


def _names_a_key(name: str) -> bool:
    """By its last word, as in `api_key`, `X-Api-Key` and `extraHeaders`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return bool(words) and words[-1].lower().removesuffix("s") in _OF_KEYS


def _mask(text: str) -> str:
    """Four digits of a hash keep two settings apart, and are too few to give a key away."""
    return f"[masked {digest(text)[:4]}]"


def _address(scheme: str, host: str, path: str, query: str) -> str:
    """Any part of a path may be a token, so only the host and the API's version stay."""
    steps = [step if re.fullmatch(r"|api|v\d(beta)?", step) else _mask(step) for step in path.split("/")]
    return scheme + host + "/".join(steps) + (f"?{_mask(query)}" if query else "")
