"""The keys of the call cache, which also holds what earlier releases stored.

A stored reply is never rewritten. Where an earlier release may have stored a wrong reply, today's reply has another
key. Every other call keeps its first key, so it is not made and paid for again.
"""

from collections.abc import Sequence
from typing import Any

from .._util.seeds import digest


def causal_key(key: str, chat: Any, turns: Sequence[dict[str, str]], is_choice: bool) -> str:
    """The key of a call to a local causal model. `chat` is the model's `ChatFormat`, and `turns` are the call's."""
    if chat.marks_thoughts and not is_choice:  # the marks were dropped, and the thought stayed in the reply
        return digest(key, 3)
    if is_choice or _was_put_otherwise(chat, turns):
        return digest(key, 2)
    return key


def _was_put_otherwise(chat: Any, turns: Sequence[dict[str, str]]) -> bool:
    """Whether version 0.1.0 gave the model other tokens for these turns, or ended its reply elsewhere."""
    if chat.thinks or "enable_thinking" in chat.template or "strftime_now" in chat.template:
        return True
    if chat.end not in chat.listed_ends or chat.multimodal:
        return True
    if any(chat.control.search(turn["content"]) for turn in turns):
        return True
    return chat.templated and turns[0]["role"] == "system" and not chat.takes_system


def size_key(name: str, revision: str) -> str:
    """The key of a local model's size. A value under it also shows that the checkpoint was found to be whole."""
    return digest(name, revision, "parameters", 2)


def without_model(reply: Sequence[Any]) -> Sequence[Any]:
    """A reply as it is stored under a key that earlier releases read too. They know no `model`."""
    return reply[:7]


def served_key(key: str) -> str:
    """The key of a server's reply. One under this key is trusted, and one under `earlier_keys` is examined first."""
    return digest(key, "served", 3)


def earlier_keys(key: str) -> tuple[str, str]:
    return digest(key, "checked"), key
