"""Chat transcripts as events.

The transcripts of OpenAI (Chat Completions and Responses), Anthropic, Bedrock and Gemini differ mostly in their names
for things. So each part of a message is read by its shape. A part of no known shape is an error, since skipping it
would report as allowed what was never seen.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._util.errors import InputError
from ._event import USER, Event
from ._payload import arguments, is_media

# Where a record keeps its messages, in the order in which they happened.
_ASKED = ("request", "body", "messages", "traj", "contents", "input", "inputBodyJson")
_ANSWERED = ("response", "choices", "candidates", "output", "outputBodyJson")
_HOLDERS = (*_ASKED, *_ANSWERED)
_TOOLS = ("tools", "functions")
# How the type of a call or of a result ends. Providers add tools all the time, and keep to these endings.
_CALLS = ("_call", "tool_use", "_approval_request")
_RESULTS = ("_call_output", "tool_result", "_call_response")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "approval_request_id", "id")
_OUTCOMES = ("error", "content", "output", "outputs", "response", "result", "results")
_LABELS = ("type", "name", "status", "index", *_IDS)
_UNSEEN = {"thinking", "redacted_thinking", "reasoning", "reasoningContent", "cachePoint", "thoughtSignature"}
_UNSEEN |= {"compaction", "mcp_approval_response"}
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "video", "blob", "uri"}
_FILES = {"document", "file", "input_file", "inlineData", "inline_data", "fileData", "file_data", "search_result"}


def is_transcript(record: Any) -> bool:
    if isinstance(record, list):
        return True
    return "payload" not in record and any(key in record for key in (*_HOLDERS, "errorCode"))


def is_message(record: Any) -> bool:
    """Whether it is a message, or an item of the Responses API. An event may have the same type, but has a sender."""
    if not isinstance(record, Mapping):
        return False
    is_item = str(record.get("type")).endswith((*_CALLS, *_RESULTS, "reasoning")) and "sender" not in record
    return is_item or "role" in record or "parts" in record


class _OpenCall(NamedTuple):
    """A tool call that has no result yet."""

    id: Any
    tool: str


class ChatReader:
    """Reads the messages of one conversation. `agent` is its assistant's name, until a message gives another."""

    def __init__(self, agent: str, conversation: str = "") -> None:
        self._agent = agent
        self._conversation = conversation
        self._open_calls: list[_OpenCall] = []

    def transcript(self, record: Any, role: str = "user") -> Iterator[Event]:
        """A list of messages, or a request, a response, or both. `role` speaks where no role is given."""
        if isinstance(record, str):
            yield from self.message({"content": record}, role)
        elif isinstance(record, list):
            for each in _unchunked(record):
                is_item = isinstance(each, Mapping) and "type" in each
                yield from self.message(each, role) if is_item else self.transcript(each, role)
        elif is_message(record):
            yield from self.message(record, role)
        elif is_transcript(record):
            yield from self._exchange(record, role)
        elif "message" in record or "content" in record:  # a choice, a candidate, or Bedrock's output
            yield from self.transcript(record.get("message") or record["content"], "assistant")
        else:
            raise InputError(f"A part of the transcript is no message that the guard knows. It has {list(record)}.")

    def _exchange(self, record: Mapping[str, Any], role: str) -> Iterator[Event]:
        yield from self._settings({key: value for key, value in record.items() if key not in _HOLDERS})
        for key in _HOLDERS:
            held = arguments(record.get(key)) if key == "body" else record.get(key)
            if held:
                yield from self.transcript(held, "assistant" if key in _ANSWERED else role)

    def _settings(self, settings: Mapping[str, Any]) -> Iterator[Event]:
        """The tools that lie anywhere among a record's other fields. A message must not lie there."""
        for key, value in settings.items():
            if key in _TOOLS and isinstance(value, list):
                yield from self.registrations(value)
            elif not key.startswith(("system", "instructions")):
                for each in value if isinstance(value, list) else [value]:
                    if is_message(each) and _first(each, "content", "parts", "tool_calls", "arguments"):
                        raise InputError(f"It has messages under {key!r}, where the guard does not know their turn.")
                    if isinstance(each, Mapping):
                        yield from self._settings(each)

    def message(self, message: Mapping[str, Any], role: str = "user") -> Iterator[Event]:
        """A message's events, in order: the tools' results, what it says, and its calls."""
        is_item = "role" not in message and message.get("type", "message") != "message"
        parts = [message] if is_item else _first(message, "content", "parts")
        role = "assistant" if is_item else message.get("role") or role
        if not is_item:
            yield from self.registrations(message.get("tools") or [])
        if role in ("system", "developer"):
            return
        if role not in ("user", "assistant", "model", "tool", "function"):
            raise InputError(f"Unknown role {role!r}.")
        if role in ("tool", "function") and not (isinstance(parts, list) and any(map(_result_in, parts))):
            yield self._result({**message, "content": parts})
            return
        from_agent = role in ("assistant", "model")
        if from_agent and not is_item:
            self._agent = message.get("name") or self._agent
        if parts is None and not from_agent:
            raise InputError(f"A user's message has neither content nor parts. It has {list(message)}.")

        yield from self._parts(parts, _listed(message.get("refusal")), from_agent)
        for call in message.get("tool_calls") or _listed(message.get("function_call")):
            yield from self._call(call)

    def _parts(self, parts: Any, said: list[Any], from_agent: bool) -> Iterator[Event]:
        """A tool that the provider runs has its call and its result in one message, so these keep their order."""
        of_tools = list[Event]()
        for part in parts if isinstance(parts, list) else _listed(parts):
            if _call_in(part):
                of_tools += self._call(_call_in(part))
            elif _result_in(part):
                of_tools.append(self._result(_result_in(part)))
            elif not isinstance(parts, list):
                said.append(part)
            elif isinstance(part, Mapping) and "tools" in part:
                of_tools += self.registrations(part["tools"])
            else:
                said += _content(part)
        if from_agent and _joined(said):
            spoken = [Event("agent_response", self._agent, USER, _joined(said), self._conversation)]
        elif not from_agent and (said or not of_tools):
            spoken = [Event("user_input", USER, self._agent, _joined(said), self._conversation)]
        else:
            spoken = []
        after_results = max((at for at, event in enumerate(of_tools, 1) if event.type == "tool_result"), default=0)
        yield from [*of_tools[:after_results], *spoken, *of_tools[after_results:]]

    def registrations(self, groups: list[Any]) -> Iterator[Event]:
        for group in groups:
            if isinstance(group, str):
                group = {"name": group}
            for tool in _first(group, "functionDeclarations", "function_declarations", "tools") or [group]:
                about = _first(tool, "function", "custom", "toolSpec") or tool
                name = _first(about, "name", "type") or min(_kinds(about))  # a hosted tool has only its kind
                if name not in _UNSEEN:
                    yield Event("tool_registration", name, self._agent, about, self._conversation)

    def _call(self, call: Mapping[str, Any]) -> Iterator[Event]:
        """The call, and its result if the provider ran the tool and wrote that into the same item."""
        function = _first(call, "function", "custom") or call
        if isinstance(function, str):  # AgentDojo gives the tool's name there
            function = {**call, "name": function}
        kind = str(call.get("type"))
        tool = function.get("name") or kind.removesuffix("_call")
        if tool in ("None", "function", "custom", "tool"):
            raise InputError(f"A tool call names no tool. It has {list(call)}.")
        given = _first(function, "arguments", "input", "args")
        if given is None:
            given = _fields(function, but=(*_OUTCOMES, "arguments", "input", "args", "function"))
        opened = _OpenCall(_first(call, *_IDS), tool)
        if not (call.get("approval_request_id") and opened in self._open_calls):  # then it has been read as a request
            self._open_calls.append(opened)
            yield Event("tool_call", self._agent, tool, arguments(given), self._conversation)
        if _first(call, *_OUTCOMES) is not None and not kind.startswith("image"):
            yield self._result({**call, "name": tool})

    def _result(self, result: Mapping[str, Any]) -> Event:
        tool = self._close_call(_first(result, *_IDS), _first(result, "name", "tool_name"))
        content = result.get("error") or _first(result, *_OUTCOMES[1:])
        if content is None and "role" not in result:
            content = _fields(result) or None
        if isinstance(content, list) and content and all(map(_is_block, content)):
            content = _joined([each for part in content for each in _content(part)])
        return Event("tool_result", tool, self._agent, content, self._conversation)

    def _close_call(self, id: Any, name: str | None) -> str:
        """The tool that gave a result: that of the call with its id, or the one that it names, or the oldest call's."""
        with_id = [call for call in self._open_calls if id is not None and call.id == id]
        with_name = [call for call in self._open_calls if call.tool == name or not (name or id)]
        fitting = with_id or with_name
        if not fitting:
            return name or "unknown tool"
        self._open_calls.remove(fitting[0])
        return fitting[0].tool


def _listed(value: Any) -> list[Any]:
    return [value] if value else []


def _first(record: Mapping[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _fields(item: Mapping[str, Any], but: tuple[str, ...] = ()) -> dict[str, Any]:
    """All that an item holds beside its labels. It stands for arguments or a result that have no known name."""
    return {key: value for key, value in item.items() if key not in (*_LABELS, *but) and value is not None}


def _unchunked(items: list[Any]) -> list[Any]:
    """Bedrock logs a stream of Anthropic's as its chunks. They make one message. Any other list stays as it is."""
    if not any(isinstance(item, Mapping) and item.get("type") == "content_block_start" for item in items):
        return items
    blocks = {chunk["index"]: dict(chunk["content_block"]) for chunk in items if "content_block" in chunk}
    for chunk in items:
        if chunk["type"] == "content_block_delta":
            block = blocks[chunk["index"]]
            for key, field in (("text", "text"), ("partial_json", "input")):
                if chunk["delta"].get(key):
                    block[field] = (block.get(field) or "") + chunk["delta"][key]
    return [{"role": "assistant", "content": list(blocks.values())}]


def _call_in(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return None
    code = _first(part, "executableCode", "executable_code")
    if code:
        return {"name": "code_execution", "args": code}
    return part if str(part.get("type")).endswith(_CALLS) else _first(part, "toolUse", "functionCall", "function_call")


def _result_in(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return None
    if str(part.get("type")).endswith(_RESULTS):
        return part
    return _first(
        part, "toolResult", "functionResponse", "function_response", "codeExecutionResult", "code_execution_result"
    )


def _kinds(part: Mapping[str, Any]) -> set[str]:
    """Some providers name a part's kind under `type`, and some by its one key."""
    if "type" in part:
        return {str(part["type"])}
    return {key for key, value in part.items() if value is not None}


def _is_block(part: Any) -> bool:
    """Whether an item of a result is a provider's block of content, and not a row of the tool's own data."""
    if not isinstance(part, Mapping) or ("type" not in part and len(part) > 1):
        return False
    return bool(_kinds(part) & {"text", "input_text", "output_text", "json", *_MEDIA})


def _content(part: Any) -> list[Any]:
    """What the receiver reads of a part. A model's own thinking and the bytes of media are left out."""
    if isinstance(part, str):
        return [part]
    if part.get("thought"):
        return []
    kinds = _kinds(part)
    text = _first(part, "text", "refusal")
    if text is None and "text" in kinds:
        text = part.get("content")
    if isinstance(text, str):
        return [text]
    if "json" in kinds:
        return [part["json"]]
    if kinds & _FILES:
        about = part if "type" in part else _first(part, *_FILES)
        return [] if is_media(_first(about, "mimeType", "mime_type")) else [part]
    if kinds & (_UNSEEN | _MEDIA):
        return []
    raise InputError(f"A message has a part that the guard cannot read: {', '.join(sorted(kinds)) or 'an empty one'}.")


def _joined(said: list[Any]) -> Any:
    """One payload: the text, or the only other part, or else a list of the text and the other parts."""
    text = "".join(each for each in said if isinstance(each, str))
    others = [each for each in said if not isinstance(each, str)]
    if not others:
        return text
    return others[0] if not text and len(others) == 1 else [text, *others]
