import io
import json
from pathlib import Path

import pandas as pd
import pytest

from masresearch import InputError, same_answer, tasks
from masresearch.tasks._task import grade, wrong_answers

CASES = Path(__file__).parents[1] / "cases" / "questions"
GASES = ("iron", "neon", "tin")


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


def right(table):
    task = tasks.from_table(table)
    return sorted((q.text, q.options, q.options[task.answers[q.id]]) for q in task.questions)


@pytest.mark.parametrize(
    ("name", "options", "answer"),
    [
        ("arc_choices.jsonl", GASES, "iron"),
        ("options_by_letter.jsonl", GASES, "neon"),
        ("opa.csv", (*GASES, "gold"), "neon"),
        ("answer_a.csv", GASES, "neon"),
    ],
)
def test_the_layouts_of_public_sets(name, options, answer):
    assert right(CASES / name) == [("Which is a gas?", options, answer)]


@pytest.mark.parametrize(
    "record",
    [
        {"choices": {"text": GASES, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {
            "question": {
                "stem": "Gas?",
                "choices": [{"text": t, "label": n} for t, n in zip(GASES, "ABC", strict=True)],
            },
            "answerKey": "B",
        },
        {"options": {"H": "tin", "F": "iron", "G": "neon"}, "answer": "g"},
        {"choices": GASES, "answer_index": 1},
        {"option1": "iron", "option2": "neon", "option3": "tin", "answer": 2},
        {"choices": GASES, "answers": ["neon"]},
    ],
)
@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv", "DataFrame"])
def test_other_layouts_in_any_kind_of_file(tmp_path, record, kind):
    table = pd.DataFrame([json.loads(json.dumps({"question": "Gas?"} | record))])
    path = tmp_path / f"t.{kind}"
    path.write_bytes(
        table.to_parquet()
        if kind == "parquet"
        else (table.to_csv() if kind == "csv" else table.to_json(orient="records", lines=True)).encode()
    )
    assert right(pd.read_parquet(io.BytesIO(table.to_parquet())) if kind == "DataFrame" else path) == [
        ("Gas?", GASES, "neon")
    ]


def test_a_whole_number_is_an_index_where_the_file_shows_it(tmp_path):
    assert [answer for *_, answer in right(CASES / "index_answer.jsonl")] == ["2", "4"]
    pd.read_json(CASES / "index_answer.jsonl", lines=True).to_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"line 3: the answer '0' could be an option's text or its index"):
        tasks.from_table(tmp_path / "t.csv")
    found = read(tmp_path, "question,A,B,answer\nMetal?,neon,iron,1\nGas?,neon,iron,0\n")
    assert (found["Metal?"][1], found["Gas?"][1]) == (1, 0)
    assert read(tmp_path, "question,options,answer\nSum?,3|4|5,4\n") == {"Sum?": (("3", "4", "5"), 1)}
    assert right([{"question": "Sum?", "options": ["3", "4"], "answer": 4}])[0][2] == "4"


def test_options_as_numpy_prints_them(tmp_path):
    assert read(tmp_path, "question,options,answer\nGas?,['iron' 'neon' 'tin'],B\n") == {"Gas?": (GASES, 1)}


def test_aliases_truth_values_and_context():
    capital, metal, age = (tasks.from_table(CASES / f"{name}.jsonl") for name in ("aliases", "boolean", "context"))
    grades = [grade(capital, capital.questions[0], text) for text in ("Washington", "Washington DC", "Boston")]
    assert grades == [True, True, False]
    assert [grade(metal, metal.questions[0], text) for text in ("yes", "no")] == [True, False]
    assert age.questions[0].text == "Bob is 7.\nHow old is Bob?"
    assert list(tasks.from_table([{"question": "Domain?", "answer": "[0, 1]"}]).answers.values()) == ["[0, 1]"]


@pytest.mark.parametrize(("date", "warns"), [("04/03/2021", True), ("24/03/2021", False), ("2021-03-04", False)])
def test_a_date_that_has_two_readings_is_announced(date, warns, caplog):
    tasks.from_table([{"question": "When?", "answer": date}])
    assert ("could change places" in caplog.text) == warns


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
