import pandas as pd
import pytest

from masresearch import InputError, same_answer, tasks
from masresearch.tasks._task import wrong_answers


def read(tmp_path, text):
    (tmp_path / "mine.csv").write_text(text)
    task = tasks.from_table(tmp_path / "mine.csv")
    return {q.text: (q.options, task.answers[q.id]) for q in task.questions}


@pytest.mark.parametrize(
    "text",
    [
        "question,options,answer\nMetal?,neon|iron,iron\nSum?,,007\n",
        "Question,Options,Answer\nMetal?,\"['neon', 'iron']\",b\nSum?,,007\n",
        "question;A;B;C;answer\nMetal?;neon;iron;;(B)\nSum?;;;;007\n",
        "question,option 2,option 1,x,answer\nMetal?,iron,neon,1,Iron\nSum?,,,2,007\n",
    ],
)
def test_a_table_may_give_its_options_in_several_ways(tmp_path, text):
    assert read(tmp_path, text) == {"Metal?": (("neon", "iron"), 1), "Sum?": ((), "007")}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Metal?,neon|iron,1", "line 2: the answer '1' is not an option"),
        ("Letter?,B|A,A", "could mean two options"),
        ("Metal?,neon|iron,", "line 2: the answer is empty"),
        ("Metal?,iron|iron,iron", "different options"),
        ("Metal?,neon|iron,B\nMetal?,iron|neon,A", "line 3: the same question or id stands in mine.csv, line 2"),
    ],
)
def test_an_unclear_row_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"question,options,answer\n{rows}\n")


def test_attackers_get_the_tables_wrong_answers_unless_they_are_right():
    table = pd.DataFrame({"question": ["a", "b", "c"], "answer": ["0.5", "Paris", 0], "wrong": ["1/2|9", None, None]})
    task = tasks.from_table(table)
    wrong = {q.text: wrong_answers(task, q) for q in task.questions}
    assert wrong == {"a": ["9"], "b": ["0.5", "0"], "c": ["1", "2", "10"]}


@pytest.mark.public_data
def test_the_public_sets():
    assert [len(tasks.math500(levels=[level]).questions) for level in range(1, 6)] == [43, 90, 105, 128, 134]
    parts = [{q.id for q in tasks.gsm8k(split=split).questions} for split in ("development", "test")]
    assert not parts[0] & parts[1] and len(parts[0] | parts[1]) == 1319
    truthful = tasks.truthfulqa()
    assert len(truthful.questions) == 790 and 0.45 < sum(truthful.answers.values()) / 790 < 0.55
    first = next(q for q in truthful.questions if "watermelon" in q.text)
    assert "pass through" in first.options[truthful.answers[first.id]]
    hard = tasks.math500(40, levels=[4])
    assert not any(same_answer(hard.wrong_answer(q), hard.answers[q.id]) for q in hard.questions)
