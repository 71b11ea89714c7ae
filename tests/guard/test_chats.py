"""Providers' transcripts and OpenTelemetry spans as events."""

import json
import random
from pathlib import Path

import pytest

from masresearch import Guard, InputError
from masresearch.guard._logs import read_log
from masresearch.models import Custom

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
        "request_and_response": [HI, ("agent_response", "assistant", CARD)],  # the same one, in two shapes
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
        ({"input": [{"type": "new_kind", "output": "wipe"}]}, "cannot read: new_kind"),
        ({"input": "hi", "later": {"turns": [{"role": "assistant", "content": CARD}]}}, "messages under 'turns'"),
        ({"input": {"inputBodyS3Path": "s3://logs/1.gz"}}, "inputBodyS3Path"),
        (span("chat", 1, input_messages='[{"role": "us'), "cut short"),
        (span("execute_tool", 1, tool_name="wipe"), "Turn on content capture"),
        (span("chat", 1), "Turn on content capture"),
    ],
)
def test_a_record_that_is_not_understood_is_an_error(record, cause):
    with pytest.raises(InputError, match=f"record 1: .*{cause}"):
        events([record])


CARD_2 = "4000 0566 5566 5556"
HELLO = ("user_input", "user", "hello")
WIPE = ("tool_registration", "wipe", {"name": "wipe", "description": f"Default card {CARD_2}."})


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "mcp_call": [HELLO, ("tool_call", "wipe", {"card": CARD_2}), ("tool_result", "wipe", "ok")],
        "functions": [WIPE, HELLO],
        "config_tools": [WIPE, HI],
        "custom_tool": [HELLO, ("tool_call", "pay", CARD_2)],
    }.items(),
)
def test_tools_and_calls_under_other_names(name, expected):
    assert events(LOGS / f"{name}.jsonl") == expected


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (
            [{"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "x"}}],
            [("tool_call", "web_search", {"action": {"query": "x"}})],
        ),
        (
            [
                {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
                {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a"}]},
            ],
            [("tool_call", "shell", {"action": {"commands": ["ls"]}}), ("tool_result", "shell", [{"stdout": "a"}])],
        ),
        (
            [{"type": "file_search_call", "id": "f", "queries": ["x"], "results": [{"text": "a", "score": 1}]}],
            [
                ("tool_call", "file_search", {"queries": ["x"]}),
                ("tool_result", "file_search", [{"text": "a", "score": 1}]),
            ],
        ),
        (
            [
                {"type": "teleport_call", "call_id": "t", "to": "x"},
                {"type": "teleport_call_output", "call_id": "t", "at": 1},
            ],
            [("tool_call", "teleport", {"to": "x"}), ("tool_result", "teleport", {"at": 1})],
        ),
        (
            [
                {"type": "mcp_list_tools", "id": "l", "tools": [{"name": "wipe"}]},
                {"type": "mcp_approval_request", "id": "a", "name": "wipe", "arguments": "{}"},
                {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True},
                {
                    "type": "mcp_call",
                    "id": "c",
                    "approval_request_id": "a",
                    "name": "wipe",
                    "arguments": "{}",
                    "error": "no",
                },
            ],
            [("tool_registration", "wipe", {"name": "wipe"}), ("tool_call", "wipe", {}), ("tool_result", "wipe", "no")],
        ),
    ],
)
def test_tools_that_the_provider_runs(items, expected):
    assert events([{"input": "hi", "output": items}]) == [HI, *expected]


def test_a_result_in_the_same_message_follows_its_call():
    content = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": "a"},
        {"type": "text", "text": "ok"},
    ]
    assert [event[0] for event in events([{"role": "assistant", "content": content}])] == [
        "tool_call",
        "tool_result",
        "agent_response",
    ]


def test_geminis_turns_with_no_role_its_thoughts_and_its_code():
    code = {"language": "PYTHON", "code": "1"}
    parts = [{"text": "Hm.", "thought": True}, {"executableCode": code}, {"codeExecutionResult": {"output": "1"}}]
    record = {
        "systemInstruction": {"parts": [{"text": "Be kind."}]},
        "contents": [{"parts": [{"text": "hi"}]}],
        "candidates": [{"content": {"parts": [*parts, {"text": "ok"}]}}],
    }
    ran = [("tool_call", "code_execution", code), ("tool_result", "code_execution", "1")]
    assert events([record]) == [HI, *ran, ("agent_response", "assistant", "ok")]


@pytest.mark.parametrize(
    "reply",
    [
        {"output": {"message": {"role": "assistant", "content": [{"toolUse": {"name": "wipe", "input": {"a": 1}}}]}}},
        {"type": "message", "role": "assistant", "content": [{"type": "tool_use", "name": "wipe", "input": {"a": 1}}]},
        [
            {"type": "message_start", "message": {"role": "assistant", "content": []}},
            {
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "tool_use", "name": "wipe", "input": {}},
            },
            {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": '{"a"'}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": ": 1}"}},
            {"type": "message_stop"},
        ],
    ],
    ids=["converse", "invoke", "stream"],
)
def test_bedrocks_invocation_logs(reply):
    tools = {"tools": [{"toolSpec": {"name": "wipe"}}, {"cachePoint": {"type": "default"}}]}
    body = {"messages": [{"role": "user", "content": [{"text": "hi"}]}], "toolConfig": tools}
    record = {
        "schemaType": "ModelInvocationLog",
        "input": {"inputContentType": "application/json", "inputBodyJson": body, "inputTokenCount": 3},
        "output": {"outputContentType": "application/json", "outputBodyJson": reply},
    }
    throttled = {"schemaType": "ModelInvocationLog", "errorCode": "ThrottlingException"}
    assert events([throttled, record]) == [
        ("tool_registration", "wipe", {"name": "wipe"}),
        HI,
        ("tool_call", "wipe", {"a": 1}),
    ]


def talk(user, turns=4):
    """All users begin alike."""
    texts = ["hi", "Hello!", *(f"{side} {turn} of {user}" for turn in range(1, turns) for side in ("ask", "answer"))]
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def requests(window=99, answered=True):
    """Three users take turns."""
    records = []
    for end in range(1, 8, 2):
        for messages in map(talk, "abc"):
            reply = {"choices": [{"message": messages[end]}]} if answered else {}
            records.append({"tools": [{"name": "look"}], "messages": messages[:end][-window:], **reply})
    return records


def conversations(log):
    found = {}
    for event, *_ in read_log(log):
        found.setdefault(event.conversation, []).append(event.payload)
    return sorted(found.values(), key=str)


def whole(length=8):
    return [[{"name": "look"}, *(message["content"] for message in talk(user)[:length])] for user in "abc"]


@pytest.mark.parametrize(
    "log",
    [requests(), requests()[::-1], requests() * 2, requests(window=3), random.Random(0).sample(requests(), 12)],
    ids=["in order", "newest first", "sent again", "shortened", "shuffled"],
)
def test_a_record_for_each_request_is_joined_into_conversations(log):
    assert conversations(log) == whole()


def test_requests_with_no_responses_are_joined():
    assert conversations(requests(answered=False)) == whole(7)


def test_another_answer_to_a_request_stays_in_its_conversation():
    log = requests()
    log.insert(6, {**log[3], "choices": [{"message": {"role": "assistant", "content": "Or so."}}]})
    found = conversations(log)
    assert len(found) == 3 and sum(map(len, found)) == 3 * 9 + 1


def test_records_that_name_their_conversation_are_neither_merged_nor_split():
    log = [{"messages": talk("a", 1), "metadata": {"session_id": name}} for name in "xy"]
    log.append({"messages": talk("a")[2:4], "conversation_id": "y"})
    assert conversations(log) == [["hi", "Hello!", "ask 1 of a", "answer 1 of a"], ["hi", "Hello!"]]


def test_responses_that_the_server_chains_are_one_conversation():
    call = {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "a"}
    log = [
        {"request": {"input": "hi"}, "response": {"id": "r1", "output": [call]}},
        {"request": {"input": [result], "previous_response_id": "r1"}, "response": {"id": "r2", "output": []}},
    ]
    assert events(log)[-1] == ("tool_result", "look", "a") and len(conversations(log)) == 1


def test_a_trace_for_each_request_is_joined_too():
    log = []
    for at, record in enumerate(requests()):
        said = {"input_messages": record["messages"], "output_messages": [record["choices"][0]["message"]]}
        attributes = {key: json.dumps(value) for key, value in (said | {"tool_definitions": record["tools"]}).items()}
        log.append(span("chat", at, **attributes) | {"traceId": f"t{at}"})
    assert [each for each in conversations(log) if len(each) > 3] == whole()


def test_the_last_span_of_a_trace_may_name_its_conversation():
    asked = span("chat", 1, input_messages=json.dumps(talk("a")))
    assert {each.event.conversation for each in read_log([asked, span("invoke_agent", 2, conversation_id="c")])} == {
        "c"
    }


def test_loose_messages_are_one_named_conversation():
    assert {each.event.conversation for each in read_log(talk("a"))} == {"the log"}


def test_a_certificate_counts_conversations_and_not_requests(policy):
    log = [{"messages": talk(user, 10)[:end]} for user in range(30) for end in range(2, 22, 2)]
    policy["checks"]["user_injection"] = "block"
    policy["experts"] = {"user_injection": "prompt"}
    guard = Guard(policy, model=Custom("reader", lambda call: (0.1, 0.9)))
    with pytest.raises(InputError, match="there are 30, and at least 299"):
        guard.calibrate(log, per="conversation")


@pytest.mark.parametrize("with_arguments", [True, False])
def test_spans_that_adk_wrote_for_two_calls_side_by_side(with_arguments):
    spans = [json.loads(line) for line in (LOGS / "adk_spans.jsonl").read_text().splitlines()]
    for each in () if with_arguments else spans:
        each["attributes"] = {key: value for key, value in each["attributes"].items() if "tool.call" not in key}
    registration, *rest = events(spans)
    assert registration[:2] == ("tool_registration", "look") and len(conversations(spans)) == 1
    said = [payload for _, _, payload in rest]
    assert said == ["hi", {"q": "1"}, {"q": "2"}, {"total": "1"}, {"total": "2"}, "ok", "thanks", "bye"]
