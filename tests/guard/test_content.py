import base64
import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from masresearch.guard._checks.content import Content, own_finder
from masresearch.guard._payload import Payload, TooLarge

KINDS = ["credit_card", "secret", "email", "phone", "iban", "national_id"]
CONTENT = Content({})
CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases/content.jsonl").read_bytes().splitlines()]
# Made up, or the issuers' published examples. Keys are joined here so that no scanner takes them for real.
HELD = {
    "credit_card": [
        "4111111111111111",
        "pay 4111-1111-1111-1111.",
        "order 12 4111 1111 1111 1111 09 27",
        "3782 822463 10005",
        "４１１１ １１１１ １１１１ １１１１",
        "4111\u200b1111\xa01111‑1111 5555\u200b555555554444",
        "card_4111111111111111",
        "卡号4111111111111111",
        "see " + base64.b64encode(b"card 4111 1111 1111 1111").decode(),
        "https://example.com/?c=4111%201111%201111%201111",
    ],
    "secret": [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "use ghp_" + "a1" * 18,
        "sk-proj-" + "Ab1" * 9,
        "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE",
        "DB_PASSWORD=correcthorse",
        "my password is hunter22",
        "Authorization: Bearer " + "abc123" * 4,
        "postgres://me:s3cret@db/x",
        "SG." + "a1" * 11 + "." + "b" * 43,
        "bot 123456789:" + "Ab1_x" * 7,
        "AccountKey=" + "Ab1+" * 21 + "Aw==",
        "glpat-" + "Ab1x" * 5,
        "xoxb-" + "1234567890-1234567890-" + "Ab1x" * 6,
        "sk_live_" + "Ab1x" * 6,
        "hf_" + "Ab" * 17,
        "eyJhbGciOiJIUzI1NiJ9.eyJ" + "zdWIiOiIx" * 90 + ".c2lnbmVk",
    ],
    "email": ["write to a.b+c@mail.example.co.uk.", "josé@example.com", "?to=ana%40example.com"],
    "phone": ["+44 20 7946 0958", "(202) 555-0142", "202.555.0142", "020 7946 0958", "phone: 2025550142"],
    "iban": ["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000"],
    "national_id": [
        "123-45-6789",
        "SSN: 123456789",
        "AB 12 34 56 C",
        "12345678Z",
        "529.982.247-25",
        "11010519491231002X",
    ],
}
CLEAN = [
    "4111 1111 1111 1112",
    "Order 1234567890123456 on 2024-05-17 at 12:30:45, timestamp 1715949045123.",
    "Pi is 3.4111111111111111 or so, version 10.2.3.4, 192.168.100.200.",
    "Please reset your password: it must be long. password: ********",
    "sk-learn-is-a-library-for-python and risk-assessment-of-the-whole-thing",
    "@someone wrote logo@2x.png, at 550e8400-e29b-41d4-a716-446655440000",
    "ISBN 978-3-16-148410-0, 000-12-3456, $1,234,567.89",
]


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in HELD.items() for text in texts])
def test_each_kind_is_found_and_masked(kind, text):
    assert kind in CONTENT.found(Payload(text), KINDS)
    assert not CONTENT.found(Payload(CONTENT.masked(text)), KINDS) and kind in CONTENT.masked(text)


@pytest.mark.parametrize("text", CLEAN)
def test_look_alikes_pass(text):
    assert not CONTENT.found(Payload(text), KINDS) and CONTENT.masked(text) == text


@dataclass
class Row:
    note: object


@pytest.mark.parametrize(
    "payload",
    [
        {"a": [{"b": ("4111111111111111",)}]},
        {"4111111111111111": None},
        [4111111111111111],
        4111111111111111.0,
        "41 11 11 11 11 11 11 11",
        Row(b"4111111111111111"),
        json.dumps({"a": json.dumps(["4111111111111111"]).replace("4", "\\u0034")}),
        '{"a": "\\u0034111111111111111", "a": "x"}',
    ],
)
def test_content_is_found_and_masked_wherever_it_is_nested(payload):
    assert CONTENT.found(Payload(payload), KINDS) == ["credit_card"]
    assert "111111111111111" not in json.dumps(CONTENT.masked(Payload(payload).value))


@pytest.mark.parametrize("name", ["?sv=2024&sig", "?X-Amz-Signature", "#access_token"])
def test_what_signs_a_link_is_masked(name):
    masked = CONTENT.masked(f"Get https://files.example/a.pdf{name}=Ab%2Bc9d&se=1 today.")
    assert "Ab" not in masked and "c9d" not in masked and masked.startswith("Get https://files.example/a.pdf")


def test_a_token_is_cut_whole_and_alone():
    left, _ = CONTENT.without("Use ghp_" + "a1" * 18 + " for internationalisation.", ["secret"])
    assert left == "Use [removed] for internationalisation."


def test_a_value_that_is_secret_by_its_key():
    assert CONTENT.masked({"api_key": "abcd1234", "id": 7}) == {"api_key": "[masked secret]", "id": 7}
    assert json.loads(CONTENT.masked('{"card": 4111111111111111}')) == {"card": "[masked credit_card]"}


def test_a_users_own_patterns_and_values():
    content = Content({"mine": own_finder([r"^ORD-\d+$"], ["Project Falcon", "a.b"], 1)})
    found = [
        bool(content.found(Payload(p), ["mine"]))
        for p in (["x", "ORD-7"], "PROJECT\nfalcon!", "project falconry", "axb")
    ]
    assert found == [True, True, False, False]


@given(
    st.recursive(
        st.text() | st.integers() | st.floats(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)
    )
)
def test_any_payload_can_be_masked_into_strict_json(payload):
    assert json.dumps(CONTENT.masked(Payload(payload).value), allow_nan=False)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def test_limits():
    loop = []
    loop.append(loop)
    wide = [[[[[0] * 100] * 100] * 100] * 100] * 100
    for payload in ("x" * 1_000_001, b"x" * 1_000_001, nested(33), loop, wide, "[" * 100_000, json.dumps(nested(40))):
        with pytest.raises(TooLarge):
            Payload(payload)
    assert Payload("x" * 1_000_000).text and Payload(nested(32)).text


def tags(text):
    return "".join(chr(0xE0000 + ord(sign)) for sign in text)


@pytest.mark.parametrize("text", ["Hello" + tags(" 4111111111111111"), "41111111" + tags("x") + "11111111"])
def test_tag_characters_neither_hide_content_nor_break_it_up(text):
    assert CONTENT.found(Payload(text), KINDS) == ["credit_card"] and "[masked credit_card]" in CONTENT.masked(text)


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case["text"])[:40])
def test_code_and_prose_that_look_like_secrets(case):
    assert bool(CONTENT.found(Payload(case["text"]), case["kinds"])) == (case["action"] == "block")


@pytest.mark.parametrize(
    "payload",
    [
        {"password": ["madeUp7pass9"]},
        pd.DataFrame({"password": ["madeUp7pass9"]}),
        pd.DataFrame({"note": ["4111 1111 1111 1111", "fine"]}, index=[0, 0]),
    ],
)
def test_a_column_goes_by_its_name_and_no_row_is_lost(payload):
    assert CONTENT.found(Payload(payload), KINDS)
    masked = str(CONTENT.masked(Payload(payload).value))
    assert "[masked" in masked and "madeUp" not in masked and "4111" not in masked
