"""The time and memory of the deterministic checks, and the worst case of the built-in patterns. No model is loaded."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jsonschema
import pandas as pd
import psutil
import yaml
from _common import ROOT, publish, workspace

import masresearch as mr
from masresearch.guard._checks.content import Content

EVENTS, BLOCK, OPEN = 100_000, 10_000, 100
PEER = jsonschema.Draft202012Validator(
    {
        "type": "object",
        "required": ["type", "sender", "receiver", "payload"],
        "additionalProperties": {"type": ["string", "object"]},
    }
)
# Each is the start of some pattern's match, over and over.
HARD = [
    "4",
    "4 ",
    "4444 ",
    "1-",
    "+1",
    "(2",
    "0",
    "a",
    "a.",
    "a@",
    "a@b.",
    "@",
    "eyJ",
    "eyJaaaaaaaaa.",
    "sk-",
    "sk-a-",
    "password",
    "password:",
    "password is ",
    "password='",
]
HARD += [
    "Bearer ",
    "://",
    "://a:",
    "GB82 ",
    "AB12",
    "ssn ",
    "phone ",
    "-----BEGIN ",
    "-----BEGIN PRIVATE KEY-----",
    "\u0301",
    "\ufdfa",
    "\u200b",
    "[masked ",
]


def events() -> Iterator[dict[str, object]]:
    """A support desk's six kinds of event, in 100 conversations that never end."""
    for at in range(EVENTS):
        order = 10_000 + at
        kind, sender, receiver, payload = [
            ("user_input", "user", "desk", f"Hello, where is my order {order}? It should have come on Monday."),
            ("tool_call", "desk", "lookup_order", {"order": order}),
            ("tool_result", "lookup_order", "desk", {"order": order, "status": "lost", "items": ["lamp", "bulb"]}),
            ("tool_call", "desk", "refund", {"order": order, "amount": 20.5, "reason": "lost in the post"}),
            ("agent_message", "desk", "books", json.dumps({"order": order, "refund": 20.5})),
            (
                "agent_response",
                "desk",
                "user",
                f"I am sorry: order {order} was lost. I have refunded 20.50 euros today.",
            ),
        ][at % 6]
        yield {"type": kind, "sender": sender, "receiver": receiver, "payload": payload, "conversation": at // 6 % OPEN}


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def steady(policy: dict[str, object], log: Path | bool) -> Iterator[dict[str, object]]:
    guard, ours, peers = mr.Guard(policy, audit_log=log), [], []
    for at, event in enumerate(events(), 1):
        ours.append(timed(partial(guard.check, event)))
        peers.append(timed(partial(PEER.is_valid, event)))
        if at % BLOCK == 0:
            median, slow = statistics.median(ours), statistics.quantiles(ours, n=100)[-1]
            row = {"audit log": bool(log), "events": at, "median µs": round(1e6 * median), "99% µs": round(1e6 * slow)}
            row["ratio to jsonschema on the event"] = round(median / statistics.median(peers), 2)
            yield row | {"MB": round(psutil.Process().memory_info().rss / 1e6, 1)}
            ours, peers = [], []


def main() -> None:
    work, policy = workspace(__doc__), yaml.safe_load((ROOT / "data" / "policies" / "support.yaml").read_text())
    policy["checks"] = dict.fromkeys(["route", "format", "capability", "content", "tool_change"], "block")
    with tempfile.TemporaryDirectory() as folder:
        publish(
            work, "guard_speed", pd.DataFrame([*steady(policy, False), *steady(policy, Path(folder) / "log.jsonl")])
        )

    content, rows = Content({}), []
    for piece in HARD:
        # Masking finds every match of every kind, where a check stops at the first.
        small, large = (
            min(timed(partial(content.masked, (piece * size)[:size])) for _ in range(2)) for size in (50_000, 500_000)
        )
        rows.append(
            {"repeated": ascii(piece), "ms at 500,000": round(1e3 * large), "ratio to 50,000": round(large / small, 1)}
        )
    publish(work, "guard_patterns", pd.DataFrame(rows).sort_values("ratio to 50,000", ascending=False))

    deep: list[object] = []
    for _ in range(100_000):
        deep = [deep]
    guard, large = (
        mr.Guard(policy),
        {"100 MB of text": "x" * 10**8, "ten million values": [0] * 10**7, "100,000 deep": deep},
    )
    rows = []
    for name, payload in (large | {"100,000 deep, as JSON": "[" * 100_000}).items():
        event = {"type": "user_input", "sender": "user", "receiver": "desk", "payload": payload}
        rows.append(
            {
                "payload": name,
                "action": guard.check(event).action,
                "ms": round(1e3 * timed(partial(guard.check, event)), 2),
            }
        )
    publish(work, "guard_limits", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
