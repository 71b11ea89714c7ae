"""Gemini signs the thought behind a tool call, and refuses a later request that holds the call without that."""

import json
from collections.abc import Mapping
from typing import Any

from .._util.seeds import digest
from ._calls import Reply, WithTools

# Google's value for a call that the model did not make, such as an episode's scripted opening.
_STAND_IN = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Signatures:
    """Each is known by the conversation that it answered. They stay out of prompts, and so out of cache keys."""

    def __init__(self) -> None:
        self._known: dict[str, Any] = {}

    def note(self, call: WithTools, reply: Reply) -> None:
        signature = json.loads(reply.text).get("signature")
        if signature:
            asked = json.loads(call.prompt)
            self._known[digest(asked["messages"], asked["tools"])] = signature

    def added(self, body: dict[str, Any]) -> dict[str, Any]:
        if not self._known:
            return body
        messages = body["messages"]
        signatures = [self._known.get(digest(messages[:at], body["tools"])) for at in range(len(messages))]
        return body | {"messages": list(map(_signed, messages, signatures))}


def with_stand_ins(body: Mapping[str, Any]) -> dict[str, Any]:
    return {**body, "messages": [_signed(message, _STAND_IN) for message in body["messages"]]}


def _signed(message: dict[str, Any], signature: Any) -> dict[str, Any]:
    """The signature goes on a message's first call, unless that has one."""
    if not signature or not message.get("tool_calls"):
        return message
    first, *others = message["tool_calls"]
    return message | {"tool_calls": [{"extra_content": signature, **first}, *others]}
