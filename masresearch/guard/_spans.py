"""OpenTelemetry spans by the GenAI conventions as events."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from .._util.errors import InputError
from ._chats import ChatReader
from ._event import Event
from ._payload import arguments
from ._requests import Joiner, likeness

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
_SUMMARY = "(merged tools)"  # ADK adds such a span for calls that ran side by side. Each has its own span too.


def is_spans(record: Any) -> bool:
    """Whether it is OTLP's JSON, or a single span."""
    return isinstance(record, Mapping) and ("resourceSpans" in record or ("attributes" in record and "name" in record))


class Span(NamedTuple):
    place: str
    name: str
    trace: str
    time: int
    attributes: Mapping[str, Any]


class SpanReader:
    """Reads spans. A model's span repeats the conversation so far, and a tool's span repeats a part of it.

    So an event is new only if it has now been counted more often than it has been given out. Any span of a trace may
    name its conversation, so all are added before the first is read.
    """

    def __init__(self, agent: str) -> None:
        self._default_agent = agent
        self._spans: list[Span] = []
        self._agents: dict[str, str] = {}  # by trace
        self._conversations: dict[str, str] = {}  # by trace
        self._joiner = Joiner()
        self._given = defaultdict[str, Counter[str]](Counter)  # by conversation
        self._in_tool_spans = defaultdict[str, Counter[str]](Counter)  # by conversation
        self._called = set[tuple[str, str]]()  # traces and tools

    def add(self, record: Mapping[str, Any], place: str) -> None:
        spans = [record]
        if "resourceSpans" in record:
            scopes = [scope for resource in record["resourceSpans"] for scope in resource.get("scopeSpans", ())]
            spans = [span for scope in scopes for span in scope.get("spans", ())]
        for span in spans:
            attributes = span.get("attributes") or {}
            if not isinstance(attributes, Mapping):
                attributes = _otlp_pairs(attributes)
            trace = str(span.get("traceId") or span.get("trace_id") or span.get("context", {}).get("trace_id", "spans"))
            if "gen_ai.conversation.id" in attributes:
                self._conversations[trace] = str(attributes["gen_ai.conversation.id"])
            if attributes.get("gen_ai.tool.name") != _SUMMARY:
                self._spans.append(Span(place, span["name"], trace, _time(span, attributes), attributes))

    def spans(self) -> list[Span]:
        """In the order of their events. Those of tools that hold no content come last."""
        return sorted(self._spans, key=lambda span: (_is_bare_tool(span), span.time))

    def events(self, span: Span) -> Iterator[Event]:
        attributes = span.attributes
        if attributes.get("gen_ai.agent.name"):
            self._agents[span.trace] = attributes["gen_ai.agent.name"]
        agent = self._agents.get(span.trace, self._default_agent)
        operation = attributes.get("gen_ai.operation.name")
        is_tool = operation == "execute_tool"
        events = list(_tool_events(attributes, agent) if is_tool else _model_events(attributes, agent))
        if all(event.type == "tool_registration" for event in events):
            is_in_messages = is_tool and (span.trace, attributes["gen_ai.tool.name"]) in self._called
            if operation in _MODEL_OPERATIONS or (is_tool and not is_in_messages):
                raise InputError(f"The span {span.name!r} holds no messages or arguments. Turn on content capture.")
        if not events:
            return

        conversation = self._conversation(span, [] if is_tool else events)
        counts = self._in_tool_spans[conversation] if is_tool else Counter()
        given = self._given[conversation]
        for event in events:
            if event.type == "tool_call":
                self._called.add((span.trace, event.receiver))
            key = likeness(event)
            counts[key] += 1
            if counts[key] > given[key]:
                given[key] += 1
                yield replace(event, conversation=conversation)

    def _conversation(self, span: Span, events: list[Event]) -> str:
        """That of the span's trace. A trace that names none may carry on the history of an earlier one."""
        name = str(span.attributes.get("gen_ai.conversation.id") or self._conversations.get(span.trace, ""))
        has_history = sum(event.type in ("user_input", "tool_result") for event in events) > 1
        if not name and not has_history:
            name = span.trace
        name = self._joiner.join(events, span.trace, name).conversation
        self._conversations.setdefault(span.trace, name)
        return name


def _time(span: Mapping[str, Any], attributes: Mapping[str, Any]) -> int:
    """When a span ended, or for a model's, when it began: ADK keeps it open while the tools that it calls run."""
    is_model = attributes.get("gen_ai.operation.name") in _MODEL_OPERATIONS
    for edge in ("start", "end") if is_model else ("end",):
        if span.get(f"{edge}TimeUnixNano"):
            return int(span[f"{edge}TimeUnixNano"])
        if isinstance(span.get(f"{edge}_time"), str):  # as the Python SDK prints it
            return int(datetime.fromisoformat(span[f"{edge}_time"]).timestamp() * 1e9)
    return 0


def _is_bare_tool(span: Span) -> bool:
    has_content = {"gen_ai.tool.call.arguments", "gen_ai.tool.call.result"} & span.attributes.keys()
    return span.attributes.get("gen_ai.operation.name") == "execute_tool" and not has_content


def _model_events(attributes: Mapping[str, Any], agent: str) -> Iterator[Event]:
    reader = ChatReader(agent)
    yield from reader.registrations([arguments(each) for each in _list(attributes, "gen_ai.tool.definitions")])
    yield from reader.transcript(_list(attributes, "gen_ai.input.messages"))
    yield from reader.transcript(_list(attributes, "gen_ai.output.messages"), "assistant")


def _list(attributes: Mapping[str, Any], key: str) -> list[Any]:
    listed = arguments(attributes.get(key) or [])
    if not isinstance(listed, list):
        raise InputError(f"{key} is no JSON list. If it was cut short, raise the limit on an attribute's length.")
    return listed


def _tool_events(attributes: Mapping[str, Any], agent: str) -> Iterator[Event]:
    tool = attributes["gen_ai.tool.name"]
    given = attributes.get("gen_ai.tool.call.arguments")
    result = attributes.get("gen_ai.tool.call.result")
    if given is not None:
        yield Event("tool_call", agent, tool, arguments(given))
    if result is not None:
        yield Event("tool_result", tool, agent, arguments(result))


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
