"""The keys of the call cache, which also holds what earlier releases stored.

A stored reply is never rewritten. Where version 0.1.0 may have stored a wrong reply, today's reply has a second key.
Every other call keeps its first key, so it is not made and paid for again.
"""

from collections.abc import Sequence
from typing import Any

from .._util.seeds import digest


def causal_key(key: str, chat: Any, turns: Sequence[dict[str, str]], is_choice: bool) -> str:
    """The key of a call to a local causal model. `chat` is the model's `ChatFormat`, and `turns` are the call's."""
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


def checked_key(key: str) -> str:
    """The key of a server's reply that looks like a failure, and is known to be none.

    Version 0.1.0 stored failures as empty replies, and stored replies to prompts that the server had cut. So such a
    reply is trusted only under this key.
    """
    return digest(key, "checked")
