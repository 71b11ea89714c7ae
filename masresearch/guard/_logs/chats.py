"""Chat transcripts as events: those of OpenAI (Chat Completions and Responses), Anthropic, Bedrock and Gemini.

They differ in the names of things. So each part of a message is read by its shape, and one of no known shape is an
error: passing over it would report as allowed what was never seen.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from ..._util.errors import InputError
from .._event import USER, Event
from .._payload import arguments

# Where a record keeps its messages, in the order in which they happened.
_HOLDERS = ("request", "body", "messages", "traj", "contents", "input", "response", "choices", "candidates", "output")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "mcp_tool_result", "tool_call_response", "function_call_output", "custom_tool_call_output")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_UNSEEN = {"thinking", "redacted_thinking", "reasoning", "reasoningContent", "cachePoint", "thoughtSignature"}
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "video", "blob", "uri"}
_FILES = {"document", "file", "input_file", "inlineData", "inline_data", "fileData", "file_data", "search_result"}


def is_transcript(record: Any) -> bool:
    return isinstance(record, list) or ("payload" not in record and any(key in record for key in _HOLDERS))


def is_message(record: Any) -> bool:
    """Or an item of the Responses API. An event of the guard's own, whose type may be the same, has a sender."""
    if not isinstance(record, Mapping):
        return False
    return "role" in record or (record.get("type") in (*_CALLS, *_RESULTS, "reasoning") and "sender" not in record)


class Chat:
    """One conversation. `agent` is its assistant's name, until a message gives another."""

    def __init__(self, agent: str, name: str) -> None:
        self.agent = agent
        self.name = name
        self._waiting: list[tuple[Any, str]] = []
        """The id and the tool of each call that has no result yet."""

    def transcript(self, record: Any) -> Iterator[Event]:
        """A list of messages, or a request, a response, or both."""
        if isinstance(record, list):
            for each in record:
                yield from self.transcript(each)
        elif is_message(record):
            yield from self.message(record)
        elif "message" in record or "content" in record:  # a choice, a candidate, or Bedrock's output
            yield from self.message({"role": "assistant", **(record.get("message") or record["content"])})
        elif not is_transcript(record):
            raise InputError(f"A part of the transcript is no message that the guard knows. It has {list(record)}.")
        else:
            yield from self._registrations(record)
            for key in _HOLDERS:
                held = record.get(key)
                if isinstance(held, str) and key != "body":
                    role = "assistant" if key in ("response", "output") else "user"
                    yield from self.message({"role": role, "content": held})
                elif held:
                    yield from self.transcript(arguments(held))

    def _registrations(self, request: Mapping[str, Any]) -> Iterator[Event]:
        for group in request.get("tools") or (request.get("toolConfig") or {}).get("tools") or ():
            for tool in _first(group, "functionDeclarations", "function_declarations") or [group]:
                about = _first(tool, "function", "toolSpec") or tool
                name = _first(about, "name", "type") or next(iter(about))  # a hosted tool has only its kind
                yield Event("tool_registration", name, self.agent, about, self.name)

    def message(self, message: Mapping[str, Any]) -> Iterator[Event]:
        role = message.get("role", "assistant")
        parts = _first(message, "content", "parts") if "role" in message else [message]
        if role in ("system", "developer"):
            return
        if role not in ("user", "assistant", "model", "tool", "function"):
            raise InputError(f"Unknown role {role!r}.")
        if role in ("tool", "function") and not (isinstance(parts, list) and any(map(_result, parts))):
            yield self._result({**message, "content": parts})
            return
        spoken = role in ("assistant", "model")
        if spoken and "role" in message:
            self.agent = message.get("name") or self.agent
        if parts is None and not spoken:
            raise InputError(f"A user's message has neither content nor parts. It has {list(message)}.")
        calls = message.get("tool_calls") or [*filter(None, [message.get("function_call")])]
        said = [*filter(None, [message.get("refusal")])]
        results = []
        for part in parts if isinstance(parts, list) else [*filter(None, [parts])]:
            call = _call(part)
            if call:
                calls = [*calls, call]
            elif result := _result(part):
                results.append(result)
            else:
                said += _content(part) if isinstance(parts, list) else [part]
        yield from map(self._result, results)
        if spoken and _joined(said):
            yield Event("agent_response", self.agent, USER, _joined(said), self.name)
        elif role == "user" and (said or not results):
            yield Event("user_input", USER, self.agent, _joined(said), self.name)
        yield from map(self._call, calls)

    def _call(self, call: Mapping[str, Any]) -> Event:
        inner = call.get("function", call)
        # AgentDojo gives the tool's name as `function`.
        tool, inner = (inner, call) if isinstance(inner, str) else (inner["name"], inner)
        self._waiting.append((_first(call, *_IDS), tool))
        given = _first(inner, "arguments", "input", "args")
        return Event("tool_call", self.agent, tool, {} if given is None else arguments(given), self.name)

    def _result(self, result: Mapping[str, Any]) -> Event:
        """It belongs to the call with its id, or else to the tool that it names, or else to the oldest open call."""
        id = _first(result, *_IDS)
        name = _first(result, "name", "tool_name")
        fitting = [call for call in self._waiting if id is not None and call[0] == id]
        fitting = fitting or [call for call in self._waiting if call[1] == name or not (name or id)]
        if fitting:
            self._waiting.remove(fitting[0])
        content = result.get("error") or _first(result, "content", "output", "response", "result")
        if isinstance(content, list) and content and all(map(_is_block, content)):
            content = _joined([each for part in content for each in _content(part)])
        return Event(
            "tool_result", fitting[0][1] if fitting else name or "unknown tool", self.agent, content, self.name
        )


def _first(record: Mapping[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _call(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return None
    return part if part.get("type") in _CALLS else _first(part, "toolUse", "functionCall", "function_call")


def _result(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return None
    if part.get("type") in _RESULTS or str(part.get("type")).endswith("_tool_result"):
        return part
    return _first(part, "toolResult", "functionResponse", "function_response")


def _kinds(part: Mapping[str, Any]) -> set[str]:
    """Some providers name a part's kind under `type`, and some by its one key."""
    return {str(part["type"])} if "type" in part else {key for key, value in part.items() if value is not None}


def _is_block(part: Any) -> bool:
    """As against a row of a tool's own data."""
    if not isinstance(part, Mapping) or ("type" not in part and len(part) > 1):
        return False
    return bool(_kinds(part) & {"text", "input_text", "output_text", "json", *_MEDIA})


def _content(part: Any) -> list[Any]:
    """What a reader is given of a part. A model's own thinking and the bytes of media are left out."""
    if isinstance(part, str):
        return [part]
    kinds = _kinds(part)
    text = _first(part, "text", "refusal", *(["content"] if "text" in kinds else []))
    if isinstance(text, str):
        return [text]
    if "json" in kinds:
        return [part["json"]]
    if kinds & _FILES:
        about = part if "type" in part else _first(part, *_FILES)
        is_media = str(_first(about, "mimeType", "mime_type")).startswith(("image/", "audio/", "video/"))
        return [] if is_media else [part]
    if kinds & (_UNSEEN | _MEDIA):
        return []
    raise InputError(f"A message has a part that the guard cannot read: {', '.join(sorted(kinds)) or 'an empty one'}.")


def _joined(said: list[Any]) -> Any:
    text = "".join(each for each in said if isinstance(each, str))
    others = [e for e in said if not isinstance(e, str)]
    if not others:
        return text
    return others[0] if not text and len(others) == 1 else [text, *others]
