import json
import os
from pathlib import Path

import pandas as pd
import pytest

from masresearch.tasks import commonsense, commonsenseqa, mmlu

INSTRUCTION = (
    "Please choose the correct answer to the question: Which is hot?\n\n"
    "Answer1: ice Answer2: fire\n\nAnswer format: answer1/answer2"
)


def test_options_are_read_out_of_the_instruction(tmp_path, monkeypatch):
    monkeypatch.setenv("MASRESEARCH_DATA", str(tmp_path))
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


@pytest.mark.public_data
def test_commonsenseqa_keeps_all_but_the_questions_that_repeat_an_option(caplog):
    task = commonsenseqa()
    assert len(task.questions) == 1221 - 24 and "an option stands twice" in caplog.text
    door = next(question for question in task.questions if question.text.startswith("A revolving door"))
    assert len(door.options) == 5 and door.options[task.answers[door.id]] == "bank"
    assert commonsenseqa(5).questions == commonsenseqa(50).questions[:5]


@pytest.mark.slow
@pytest.mark.public_data
def test_mmlu_reads_the_same_from_its_authors_files(tmp_path, monkeypatch):
    task = mmlu()
    assert len(task.questions) == 13_927
    (tmp_path / "mmlu" / "test").mkdir(parents=True)
    for path in Path(os.environ["MASRESEARCH_DATA"], "mmlu", "test").iterdir():
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        table["answer"] = table["answer"].map(dict(zip("0123", "ABCD", strict=True)))
        table.to_csv(tmp_path / "mmlu" / "test" / path.name, header=False, index=False)
    monkeypatch.setenv("MASRESEARCH_DATA", str(tmp_path))
    assert mmlu() == task and len(mmlu(subjects=["anatomy"]).questions) == 135
    with pytest.raises(ValueError, match="Did you mean 'anatomy'"):
        mmlu(subjects=["anatomie"])
