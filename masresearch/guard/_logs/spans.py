"""OpenTelemetry spans as events, by the GenAI conventions: OTLP's JSON, or one span to a record."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ..._util.errors import InputError
from ..._util.seeds import digest
from .._event import Event
from .._payload import arguments
from .chats import Chat

_MESSAGES = ("gen_ai.input.messages", "gen_ai.output.messages")
_WITH_MESSAGES = ("chat", "generate_content", "text_completion")


def is_spans(record: Any) -> bool:
    return isinstance(record, Mapping) and ("resourceSpans" in record or ("attributes" in record and "name" in record))


class Spans:
    """A model's span repeats the conversation so far, and a tool's span a part of it. Each event is given once."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._agents, self._conversations = dict[str, str](), dict[str, str]()  # by trace
        self._given = Counter[str]()
        self._run = defaultdict[str, Counter[str]](Counter)

    def events(self, record: Mapping[str, Any]) -> Iterator[Event]:
        scopes = (scope for resource in record.get("resourceSpans", ()) for scope in resource.get("scopeSpans", ()))
        spans = [span for scope in scopes for span in scope.get("spans", ())] if "resourceSpans" in record else [record]
        for span in sorted(spans, key=lambda span: int(span.get("endTimeUnixNano", 0))):
            yield from self._span(span)

    def _span(self, span: Mapping[str, Any]) -> Iterator[Event]:
        given = span.get("attributes") or {}
        about = given if isinstance(given, Mapping) else {each["key"]: _value(each["value"]) for each in given}
        trace = str(span.get("traceId") or span.get("trace_id") or span.get("context", {}).get("trace_id", ""))
        if "gen_ai.conversation.id" in about:
            self._conversations[trace] = str(about["gen_ai.conversation.id"])
        agent = self._agents[trace] = about.get("gen_ai.agent.name") or self._agents.get(trace, self._agent)
        name = self._conversations.get(trace, trace)
        operation = about.get("gen_ai.operation.name")
        if operation == "execute_tool":
            tool = about["gen_ai.tool.name"]
            counts = self._run[name]
            kinds = {"arguments": ("tool_call", agent, tool), "result": ("tool_result", tool, agent)}
            found = ((kind, about.get(f"gen_ai.tool.call.{key}")) for key, kind in kinds.items())
            events = [Event(*kind, arguments(payload), name) for kind, payload in found if payload is not None]
        else:
            messages = [message for key in _MESSAGES for message in arguments(about.get(key) or [])]
            events = list(Chat(agent, name).transcript(messages))
            counts = Counter()
        if not events and operation in (*_WITH_MESSAGES, "execute_tool"):
            raise InputError(f"The span {span['name']!r} holds no messages or arguments. Turn on content capture.")
        for event in events:
            key = digest(name, event.type, event.sender, event.receiver, arguments(event.payload))
            counts[key] += 1
            if counts[key] > self._given[key]:
                self._given[key] += 1
                yield event


def _value(typed: Mapping[str, Any]) -> Any:
    value: Any
    kind, value = next(iter(typed.items()), ("", None))
    if kind == "arrayValue":
        return [_value(each) for each in value.get("values", ())]
    if kind == "kvlistValue":
        return {each["key"]: _value(each["value"]) for each in value.get("values", ())}
    return int(value) if kind == "intValue" else value
