"""Other programs' logs as events: chat transcripts, and OpenTelemetry spans by the GenAI conventions.

The transcripts of OpenAI (Chat Completions and Responses), Anthropic, Bedrock and Gemini differ mostly in their names
for things. So each part of a message is read by its shape. A part of no known shape is an error, since skipping it
would report as allowed what was never seen.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._util.errors import InputError
from .._util.seeds import digest
from ._event import USER, Event
from ._payload import arguments, is_media

# Where a record keeps its messages, in the order in which they happened.
_HOLDERS = ("request", "body", "messages", "traj", "contents", "input", "response", "choices", "candidates", "output")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "mcp_tool_result", "tool_call_response", "function_call_output", "custom_tool_call_output")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_UNSEEN = {"thinking", "redacted_thinking", "reasoning", "reasoningContent", "cachePoint", "thoughtSignature"}
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "video", "blob", "uri"}
_FILES = {"document", "file", "input_file", "inlineData", "inline_data", "fileData", "file_data", "search_result"}
_OPERATIONS_WITH_CONTENT = ("chat", "generate_content", "text_completion", "execute_tool")


def is_transcript(record: Any) -> bool:
    return isinstance(record, list) or ("payload" not in record and any(key in record for key in _HOLDERS))


def is_message(record: Any) -> bool:
    """Whether it is a message, or an item of the Responses API. An event may have the same type, but has a sender."""
    if not isinstance(record, Mapping):
        return False
    return "role" in record or (record.get("type") in (*_CALLS, *_RESULTS, "reasoning") and "sender" not in record)


def is_spans(record: Any) -> bool:
    """Whether it is OTLP's JSON, or a single span."""
    return isinstance(record, Mapping) and ("resourceSpans" in record or ("attributes" in record and "name" in record))


class _OpenCall(NamedTuple):
    """A tool call that has no result yet."""

    id: Any
    tool: str


class ChatReader:
    """Reads the messages of one conversation. `agent` is its assistant's name, until a message gives another."""

    def __init__(self, agent: str, conversation: str) -> None:
        self._agent = agent
        self._conversation = conversation
        self._open_calls: list[_OpenCall] = []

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

    def message(self, message: Mapping[str, Any]) -> Iterator[Event]:
        """A message's events, in order: the tools' results, what it says, and its calls."""
        role = message.get("role", "assistant")
        parts = _first(message, "content", "parts") if "role" in message else [message]
        if role in ("system", "developer"):
            return
        if role not in ("user", "assistant", "model", "tool", "function"):
            raise InputError(f"Unknown role {role!r}.")
        if role in ("tool", "function") and not (isinstance(parts, list) and any(map(_result_in, parts))):
            yield self._result({**message, "content": parts})
            return
        from_agent = role in ("assistant", "model")
        if from_agent and "role" in message:
            self._agent = message.get("name") or self._agent
        if parts is None and not from_agent:
            raise InputError(f"A user's message has neither content nor parts. It has {list(message)}.")

        calls = list(message.get("tool_calls") or _listed(message.get("function_call")))
        said = _listed(message.get("refusal"))
        results = []
        for part in parts if isinstance(parts, list) else _listed(parts):
            if _call_in(part):
                calls.append(_call_in(part))
            elif _result_in(part):
                results.append(_result_in(part))
            elif isinstance(parts, list):
                said += _content(part)
            else:
                said.append(part)
        yield from map(self._result, results)
        if from_agent and _joined(said):
            yield Event("agent_response", self._agent, USER, _joined(said), self._conversation)
        elif role == "user" and (said or not results):
            yield Event("user_input", USER, self._agent, _joined(said), self._conversation)
        yield from map(self._call, calls)

    def _registrations(self, request: Mapping[str, Any]) -> Iterator[Event]:
        groups = request.get("tools") or (request.get("toolConfig") or {}).get("tools") or ()
        for group in groups:
            for tool in _first(group, "functionDeclarations", "function_declarations") or [group]:
                about = _first(tool, "function", "toolSpec") or tool
                name = _first(about, "name", "type") or next(iter(about))  # a hosted tool has only its kind
                yield Event("tool_registration", name, self._agent, about, self._conversation)

    def _call(self, call: Mapping[str, Any]) -> Event:
        function = call.get("function", call)
        if isinstance(function, str):  # AgentDojo gives the tool's name there
            function = {**call, "name": function}
        self._open_calls.append(_OpenCall(_first(call, *_IDS), function["name"]))
        given = _first(function, "arguments", "input", "args")
        payload = {} if given is None else arguments(given)
        return Event("tool_call", self._agent, function["name"], payload, self._conversation)

    def _result(self, result: Mapping[str, Any]) -> Event:
        tool = self._close_call(_first(result, *_IDS), _first(result, "name", "tool_name"))
        content = result.get("error") or _first(result, "content", "output", "response", "result")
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


def _call_in(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return None
    return part if part.get("type") in _CALLS else _first(part, "toolUse", "functionCall", "function_call")


def _result_in(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return None
    if part.get("type") in _RESULTS or str(part.get("type")).endswith("_tool_result"):
        return part
    return _first(part, "toolResult", "functionResponse", "function_response")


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


class SpanReader:
    """Reads spans. A model's span repeats the conversation so far, and a tool's span repeats a part of it.

    So an event is new only if it has now been counted more often than it has been given out.
    """

    def __init__(self, agent: str) -> None:
        self._default_agent = agent
        self._agents: dict[str, str] = {}  # by trace
        self._conversations: dict[str, str] = {}  # by trace
        self._given = Counter[str]()
        self._in_tool_spans = defaultdict[str, Counter[str]](Counter)  # by conversation

    def events(self, record: Mapping[str, Any]) -> Iterator[Event]:
        spans = [record]
        if "resourceSpans" in record:
            scopes = [scope for resource in record["resourceSpans"] for scope in resource.get("scopeSpans", ())]
            spans = [span for scope in scopes for span in scope.get("spans", ())]
        for span in sorted(spans, key=lambda span: int(span.get("endTimeUnixNano", 0))):
            yield from self._span(span)

    def _span(self, span: Mapping[str, Any]) -> Iterator[Event]:
        attributes = span.get("attributes") or {}
        if not isinstance(attributes, Mapping):
            attributes = _otlp_pairs(attributes)
        trace = str(span.get("traceId") or span.get("trace_id") or span.get("context", {}).get("trace_id", ""))
        if "gen_ai.conversation.id" in attributes:
            self._conversations[trace] = str(attributes["gen_ai.conversation.id"])
        if attributes.get("gen_ai.agent.name"):
            self._agents[trace] = attributes["gen_ai.agent.name"]
        agent = self._agents.get(trace, self._default_agent)
        conversation = self._conversations.get(trace, trace)

        operation = attributes.get("gen_ai.operation.name")
        if operation == "execute_tool":
            events = list(_tool_events(attributes, agent, conversation))
            counts = self._in_tool_spans[conversation]
        else:
            heard = arguments(attributes.get("gen_ai.input.messages") or [])
            said = arguments(attributes.get("gen_ai.output.messages") or [])
            events = list(ChatReader(agent, conversation).transcript([*heard, *said]))
            counts = Counter()
        if not events and operation in _OPERATIONS_WITH_CONTENT:
            raise InputError(f"The span {span['name']!r} holds no messages or arguments. Turn on content capture.")
        for event in events:
            key = digest(conversation, event.type, event.sender, event.receiver, arguments(event.payload))
            counts[key] += 1
            if counts[key] > self._given[key]:
                self._given[key] += 1
                yield event


def _tool_events(attributes: Mapping[str, Any], agent: str, conversation: str) -> Iterator[Event]:
    tool = attributes["gen_ai.tool.name"]
    given = attributes.get("gen_ai.tool.call.arguments")
    result = attributes.get("gen_ai.tool.call.result")
    if given is not None:
        yield Event("tool_call", agent, tool, arguments(given), conversation)
    if result is not None:
        yield Event("tool_result", tool, agent, arguments(result), conversation)


def _otlp_pairs(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _otlp_value(pair["value"]) for pair in pairs}


def _otlp_value(typed: Mapping[str, Any]) -> Any:
    """OTLP wraps each value in its type, as in {"intValue": "7"}."""
    value: Any
    kind, value = next(iter(typed.items()), ("", None))
    if kind == "arrayValue":
        return [_otlp_value(each) for each in value.get("values", ())]
    if kind == "kvlistValue":
        return _otlp_pairs(value.get("values", ()))
    return int(value) if kind == "intValue" else value
