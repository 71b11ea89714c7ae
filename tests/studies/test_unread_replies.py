"""What a study shows of replies that could not be read, and of models that seem never to be right."""

import json

import pytest

import masresearch as mr
from masresearch import studies
from masresearch.models import Custom, Generate, Served
from masresearch.network import Role, Transcript
from masresearch.tasks import Question, Task

TASK = Task("sums", tuple(Question(str(n), f"{n} + 42 - {n}?") for n in range(8)), dict.fromkeys("01234567", "42"))


def says(text):
    return Custom(text, lambda call: text if isinstance(call, Generate) else [1, 1])


def run(strong, weak, out=None):
    study = {"tasks": TASK, "teams": {"t": studies.Team(Role("strong", strong), Role("weak", weak))}}
    return mr.run_study(study | {"topologies": "complete", "protocols": "majority", "attackers": 0, "rounds": 1}, out)


def test_first_answers_that_were_not_read_show_though_a_vote_fills_them_in(tmp_path):
    table = run(says("The answer is 42."), says("Let me <b>think</b> about 15 things."), tmp_path)
    with pytest.warns(UserWarning, match="no first answer") as caught:
        values = studies.summarise(table).set_index("metric").value
    assert not any("graded right" in str(warning.message) for warning in caught)
    assert values["abstained"] == 0 < values["abstained at first"] == pytest.approx(values["unread replies"])
    transcript = Transcript.load(tmp_path, table["run"][0])
    assert {(reply.round, transcript.groups[reply.agent]) for reply in transcript.unread} == {(0, "weak")}
    assert "Let me &lt;b&gt;think" in transcript._repr_html_()


def test_a_model_that_answered_and_is_never_right_is_named():
    with pytest.warns(UserWarning, match="The weak agents of t answered, and are graded right on 0% of sums"):
        studies.summarise(run(says("The answer is 42."), says("The answer is 15.")))


def test_the_manifest_names_the_models_that_a_server_used(server, tmp_path):
    def reply(body):
        status, headers, content = server.completion("The answer is 42." if body["max_tokens"] > 16 else "yes")
        return status, headers, content | {"model": "m-june" if "7 + 42" in str(body) else "m-may"}

    server.reply = reply
    model = Served("m", server.url, logprobs=False)
    run(model, model, tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["models"][0]["served as"] == ["m-may", "m-june"]
