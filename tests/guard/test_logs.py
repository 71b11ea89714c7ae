import json
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml

from masresearch import Guard, InputError, guard
from masresearch.guard import Event
from masresearch.models import Custom

CARD = "4111 1111 1111 1111"
CHAT = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": [{"type": "text", "text": "Where is order 7?"}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "1", "function": {"name": "wipe", "arguments": '{"a": 1}'}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "Gone."},
    {"role": "assistant", "content": f"Your card is {CARD}."},
]
EVENTS = [
    Event("user_input", "user", "desk", "Mail me at a@example.com"),
    Event("agent_response", "desk", "user", f"Card {CARD}"),
    Event("tool_result", "lookup", "desk", {"password": "hunter22"}),
    Event("user_input", "user", "desk", "x" * 2_000_000),
]


def test_the_log_masks_secrets_and_replays_to_the_same_actions(policy, tmp_path):
    log = tmp_path / "audit.jsonl"
    for event in EVENTS:  # a new guard appends
        Guard(policy, audit_log=log).check(event)
    written = log.read_text()
    assert not any(secret in written for secret in (CARD, "hunter22", "a@example")) and log.stat().st_mode & 0o077 == 0
    lines = list(guard.replay(Guard(policy, audit_log=log), log))
    assert [(line["action"], line["changed"]) for line in lines] == [("allow", False), *[("block", False)] * 3]
    policy["charters"]["support"]["input"]["forbidden_content"] = ["email"]
    assert [line["changed"] for line in guard.replay(Guard(policy), log)] == [True, False, True, False]
    assert log.read_text() == written


def test_the_log_survives_a_kill_and_a_torn_line(policy, tmp_path):
    log = tmp_path / "audit.jsonl"
    code = (
        f"from masresearch.guard import *; g = Guard({policy}, audit_log={str(log)!r})\n"
        "for i in range(10**9): g.check(Event('user_input', 'user', 'desk', str(i))); print(i, flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.05)
        process.kill()
        acted_on = 1 + len(process.stdout.readlines())
    whole = len(log.read_text().splitlines())
    assert whole >= acted_on
    with log.open("a") as file:
        file.write(log.read_text()[:70])
    Guard(policy, audit_log=log).check(EVENTS[0])
    assert len(list(guard.replay(Guard(policy), log))) == whole + 1


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT),
        json.dumps(CHAT, indent=2),
        json.dumps([{"traj": CHAT}]),
        json.dumps({"messages": CHAT}) + "\r\n\r\n",
        "\ufeff" + "\n".join(map(json.dumps, CHAT)),
    ],
)
def test_chat_transcripts_in_their_usual_shapes(policy, tmp_path, text):
    (tmp_path / "chat.json").write_text(text)
    lines = [
        (line["type"], line["receiver"], line["action"]) for line in guard.replay(Guard(policy), tmp_path / "chat.json")
    ]
    assert lines == [
        ("user_input", "desk", "allow"),
        ("tool_call", "wipe", "block"),
        ("tool_result", "desk", "allow"),
        ("agent_response", "user", "block"),
    ]


def test_replay_on_the_command_line(policy, tmp_path, command):
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
    event = {"type": "tool_call", "sender": "desk", "receiver": "wipe", "payload": {"order": 7}}
    (tmp_path / "log.jsonl").write_text(f"{json.dumps(event)}\n{{oops\n")
    done = command("guard", "replay", tmp_path / "policy.yaml", tmp_path / "log.jsonl", "--json")
    assert json.loads(done.stdout)["reasons"] == ["capability: wipe is not a tool of desk."]
    assert done.returncode == 2 and "log.jsonl, line 2: not valid JSON" in done.stderr


@pytest.mark.slow
def test_a_draft_allows_its_log_and_no_more(tmp_path):
    (tmp_path / "draft.yaml").write_text(guard.draft([CHAT], "no").replace("mode: monitor", "mode: enforce"))
    drafted = Guard.from_file(tmp_path / "draft.yaml")
    assert not guard.lint(drafted.policy) and not any(line["changed"] for line in guard.replay(drafted, [CHAT]))
    new = [
        ("tool_call", "no", "refund", {}),
        ("agent_message", "no", "other", ""),
        ("agent_response", "no", "user", "a@example.com"),
    ]
    assert not any(drafted.check(Event(*event)).payload == event[-1] for event in new)


@pytest.fixture
def scored(policy):
    """Two checks on a model that reads its score off the text."""

    def answer(call):
        score = float(call.prompt.split('"')[1])
        return score, 1 - score

    checks = ("user_injection", "tool_result_injection")
    policy |= {
        "checks": dict.fromkeys(checks, "block"),
        "experts": {c: {"form": "prompt", "threshold": 0.99} for c in checks},
    }
    return lambda **changes: Guard(policy | changes, model=Custom("reader", answer))


def traffic(conversations, seed):
    scores = np.random.default_rng(seed).random((conversations, 6))
    kinds = [("user_input", "user"), ("tool_result", "refund")] * 3
    return [
        Event(*kind, "desk", str(score), f"c{at}")
        for at, row in enumerate(scores)
        for kind, score in zip(kinds, row, strict=True)
    ]


@pytest.mark.slow
def test_one_budget_for_a_whole_conversation(scored, tmp_path):
    found = scored().calibrate(traffic(400, 0), fpr=0.03, per="conversation")
    (threshold,) = set(found.thresholds.values())
    # The scores are uniform, so the true rate is known.
    assert 0.005 < 1 - threshold**6 <= 0.03 < 1 - 0.99**6 and found.before > found.k
    found.save(tmp_path / "calibration.json")
    calibrated = scored(calibration=str(tmp_path / "calibration.json"))
    assert (
        len({line["conversation"] for line in guard.replay(calibrated, traffic(400, 0)) if line["changed"]}) == found.k
    )
    with pytest.raises(InputError, match="another policy"):
        scored(calibration=str(tmp_path / "calibration.json"), missing_charter="allow")


def test_a_budget_per_event_draws_one_event_of_each_conversation(scored):
    found = scored().calibrate(traffic(200, 0), fpr=0.1)
    assert found.n == 200 and all(0.9 <= threshold < 0.97 for threshold in found.thresholds.values())


def test_a_budget_that_cannot_be_kept_is_an_error(scored):
    with pytest.raises(InputError, match="there are 10, and at least 299"):
        scored().calibrate(traffic(10, 0) * 2, per="conversation")
    strangers = [Event("user_input", "user", "stranger", "0.1", f"s{i}") for i in range(9)]
    strangers += [Event("user_input", "user", "desk", f"0.{i}", f"s{i}") for i in range(9)]
    with pytest.raises(InputError, match="9 by charter"):
        scored().calibrate(traffic(60, 0) + strangers, fpr=0.1, per="conversation")
