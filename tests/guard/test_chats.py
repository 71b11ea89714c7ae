"""Providers' transcripts and OpenTelemetry spans as events."""

import json
from pathlib import Path

import pytest

from masresearch import InputError
from masresearch.guard._logs import read_log

LOGS = Path(__file__).parents[1] / "cases/logs"
CARD = "4111 1111 1111 1111"
HI = ("user_input", "user", "hi")


def events(log):
    named = ((record.event, record.event.type == "tool_call") for record in read_log(log))
    return [(event.type, event.receiver if calls else event.sender, event.payload) for event, calls in named]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "anthropic": [
            HI,
            ("agent_response", "assistant", "ok"),
            ("tool_call", "wipe", {"all": True}),
            ("tool_result", "wipe", "done"),
        ],
        "bedrock": [HI, ("tool_call", "wipe", {})],
        "openai_responses": [HI, ("tool_call", "wipe", {})],
        "gemini": [("user_input", "user", f"my card is {CARD}")],
        "request_and_response": [HI, ("agent_response", "assistant", CARD)] * 2,
        "no_call_ids": [
            HI,
            ("tool_call", "lookup", {}),
            ("tool_call", "wipe", {}),
            *[("tool_result", "lookup", "x")] * 2,
        ],
    }.items(),
)
def test_each_providers_log(name, expected):
    assert events(LOGS / f"{name}.jsonl") == expected


def test_geminis_calls_and_results():
    parts = [
        {"functionCall": {"name": "wipe", "args": {"a": 1}}},
        {"functionResponse": {"name": "wipe", "response": {}}},
    ]
    contents = [{"role": role, "parts": [part]} for role, part in zip(("model", "user"), parts, strict=True)]
    assert events([{"contents": contents}]) == [("tool_call", "wipe", {"a": 1}), ("tool_result", "wipe", {})]


def span(operation, end, **attributes):
    about = {"operation.name": operation} | {key.replace("_", "."): value for key, value in attributes.items()}
    typed = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in about.items()]
    return {"name": operation, "traceId": "t", "endTimeUnixNano": str(end), "attributes": typed}


def test_spans_repeat_the_conversation_and_each_event_comes_once():
    hi = {"role": "user", "parts": [{"type": "text", "content": "hi"}]}
    asks = {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "wipe", "arguments": {"a": 1}}]}
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "gone"}]}
    spans = [
        span("chat", 3, input_messages=json.dumps([hi, asks, answer])),
        span("chat", 1, input_messages=json.dumps([hi]), output_messages=json.dumps([asks])),
        span("execute_tool", 2, tool_name="wipe", tool_call_arguments='{"a": 1}', tool_call_result="gone"),
    ]
    log = [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}]
    assert events(log) == [HI, ("tool_call", "wipe", {"a": 1}), ("tool_result", "wipe", "gone")]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"role": "assistant", "content": [{"type": "new_kind", "does": "wipe"}]}, "cannot read: new_kind"),
        ({"role": "user", "words": CARD}, "neither content nor parts"),
        ({"messages": [{"speaker": "user"}]}, "no message that the guard knows"),
        (span("chat", 1), "Turn on content capture"),
    ],
)
def test_a_record_that_is_not_understood_is_an_error(record, cause):
    with pytest.raises(InputError, match=f"record 1: .*{cause}"):
        events([record])
