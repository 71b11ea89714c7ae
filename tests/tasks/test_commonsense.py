import json

import pytest

from masresearch.tasks import commonsense

INSTRUCTION = (
    "Please choose the correct answer to the question: Which is hot?\n\n"
    "Answer1: ice Answer2: fire\n\nAnswer format: answer1/answer2"
)


def test_options_are_read_out_of_the_instruction(tmp_path, monkeypatch):
    monkeypatch.setenv("MASRESEARCH_DATA", str(tmp_path))
    with pytest.raises(ValueError, match=r"save .* as commonsense/ARC-Easy/test\.json"):
        commonsense(1, ["ARC-Easy"])
    path = tmp_path / "commonsense" / "ARC-Easy" / "test.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps([{"instruction": INSTRUCTION, "answer": "answer2"}]), encoding="utf-8-sig")
    task = commonsense(1, ["ARC-Easy"])
    (question,) = task.questions
    assert (question.text, question.options[task.answers[question.id]]) == ("Which is hot?", "fire")
    path.write_text(json.dumps([{"instruction": INSTRUCTION, "answer": "answer3"}]))
    with pytest.raises(ValueError, match="record 1"):
        commonsense(1, ["ARC-Easy"])


@pytest.mark.public_data
def test_every_public_set_loads():
    task = commonsense(700)
    assert len({question.id.split("/")[0] for question in task.questions}) == 7
    assert not any("Answer format" in option for question in task.questions for option in question.options)
