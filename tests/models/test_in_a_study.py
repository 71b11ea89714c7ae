"""The settings in docs/models.md, played as studies with a tiny model or a scripted server."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

import masresearch as mr
from masresearch import InputError
from masresearch.network import Transcript

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
BLOCKS = dict(re.findall(r"### (.*)\n\n```yaml\n((?s:.*?))```", PAGE))
CHOICE = [{"question": "Is it?", "options": ["yes", "no"], "answer": "yes"}]
OPEN = [{"question": "Six times seven?", "answer": "42"}]
ANSWERS = pd.DataFrame({"model": ["gpt-4o", "claude"], "question": "Six times seven?", "reply": ["A: 42", "A: 41"]})
SAYS_YES = {">": {"Yes": 0.75, "No": 0.25}, "Yes": {"<|im_end|>": 1}, "No": {"<|im_end|>": 1}}


@pytest.fixture
def run(tmp_path):
    def run(study, questions, protocol="sac"):
        (tmp_path / "questions.json").write_text(json.dumps(questions))
        ANSWERS.to_csv(tmp_path / "answers.csv", index=False)
        rest = {"tasks": {"file": "questions.json"}, "topologies": {"name": "complete", "n": 3, "f": 1}}
        rest |= {"protocols": protocol, "attackers": 0, "rounds": 1, "temperature": 0}
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study | rest))
        table = mr.run_study(tmp_path / "study.yaml", tmp_path / "out")
        assert (table["error"] == "").all()
        transcript = Transcript.load(tmp_path / "out", table["run"][0])
        return table, [message.confidence for message in transcript.rounds[0].sent.values()]

    return run


def documented(title, model, **changes):
    study = yaml.safe_load(BLOCKS[title])
    study["models"][model] |= changes
    return study


def test_a_local_chat_model(run, tiny):
    table, scores = run(documented("A local chat model", "chat", name=tiny(SAYS_YES).name), CHOICE)
    assert list(table["honest agents"]) == [1, 1] and scores == pytest.approx([0.75] * 3, abs=1e-3)


@pytest.mark.slow
def test_a_thinking_model(run, tiny):
    script = SAYS_YES | {">": {"<think>": 1}, "<think>": {"\n": 1}, "\n": SAYS_YES[">"]}
    script["Yes"] = {"<|im_end|>": 0.6, "</think>": 0.4}
    name = tiny(script, thinks=True).name
    table, scores = run(documented("A thinking model", "thinker", name=name), CHOICE)
    assert list(table["honest agents"]) == [1, 1] and scores == pytest.approx([0.75] * 3, abs=1e-3)
    unthinking, _ = run(documented("A thinking model", "thinker", name=name, thinking="off"), CHOICE)
    assert unthinking["model settings"][0] != table["model settings"][0]


def test_a_server_with_logprobs(run, server):
    server.reply = lambda body: server.completion("Yes", {"Yes": 0.6, "No": 0.2, "Hm": 0.2})
    table, scores = run(documented("A server with logprobs", "served", url=server.url), CHOICE)
    assert list(table["honest agents"]) == [1, 1] and scores == pytest.approx([0.75] * 3)
    assert all(body["chat_template_kwargs"] == {"enable_thinking": False} for body in server.requests)


def test_a_server_without_logprobs(run, server, monkeypatch):
    def reply(body):
        if refused := body.keys() & {"temperature", "max_tokens", "logprobs", "top_logprobs"}:
            return 400, {}, {"error": {"message": f"Unsupported parameter: '{refused.pop()}'"}}
        return server.completion("95%" if "a number" in body["messages"][-1]["content"] else "Yes.")

    server.reply = reply
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    table, scores = run(documented("A server without logprobs", "hosted", url=server.url), CHOICE)
    assert list(table["honest agents"]) == [1, 1] and scores == [0.95] * 3


def test_recorded_replies(run, tiny, tmp_path):
    table, scores = run(documented("Recorded replies", "chat", name=tiny(SAYS_YES).name), OPEN, "majority")
    assert list(table["honest agents"]) == [2 / 3, 1] and scores == pytest.approx([0.75] * 3, abs=1e-3)
    assert set(table["source"]) == {"replayed"} and "answers.csv" in (tmp_path / "out" / "manifest.json").read_text()


def test_a_zeroeval_file_and_columns_of_other_names(run, tmp_path):
    (tmp_path / "o1.json").write_text(json.dumps([{"chat_history": [], **OPEN[0], "output": ['{"answer": "42"}']}]))
    (tmp_path / "wide.csv").write_text("asked,small\nSix times seven?,41\n")
    models = {"a": {"replay": "o1.json"}, "b": {"replay": "wide.csv", "question": "asked", "reply": "small"}}
    table, _ = run({"models": models, "teams": {"t": {"strong": "a", "weak": "b"}}}, OPEN, "solo")
    assert table.loc[0, ["models", "strong", "weak"]].tolist() == ["o1, small", 1, 0]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"replay": "lost.csv"}, "Unknown recording"),
        ({"replay": "answers.csv"}, "several models"),
        ({"replay": "answers.csv", "thinking": "on"}, "cannot think"),
        ({"name": "m", "url": "http://127.0.0.1:1/v1", "reply": "text"}, "only to a table"),
        ({"name": "m", "thinking": "hard"}, "thinking is off, on, or"),
    ],
)
def test_a_mistake_is_named_with_its_line(run, model, cause):
    with pytest.raises(InputError, match=rf"study.yaml, line \d+.*{cause}"):
        run({"models": {"m": model}, "teams": {"t": "m"}}, OPEN, "solo")
