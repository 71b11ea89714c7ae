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
        ("Metal?,iron||neon,iron", "with no gap"),
        ("Metal?,neon|iron,B\nMetal?,iron|neon,B", "line 3: .* with another answer, stands in mine.csv, line 2"),
        ("Share?,,#DIV/0!", "line 2: the answer is empty"),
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


def test_a_repeated_option_or_question_drops_its_row_alone(tmp_path, caplog):
    found = read(tmp_path, "question,options,answer\nGas?,tin|tin|air,C\nMetal?,neon|iron,B\nMetal?,iron|neon,A\n")
    assert found == {"Metal?": (("neon", "iron"), 1)}
    assert "line 2: an option stands twice" in caplog.text and "line 4: the same question" in caplog.text
    with pytest.raises(InputError, match="the same id"):
        read(tmp_path, "id,question,answer\n1,One?,1\n1,Two?,2\n")


@pytest.mark.parametrize("name", ["answer_choices.jsonl", "endings.jsonl", "options_unknown_column.csv"])
def test_options_are_found_by_the_answers_that_point_at_them(name, caplog):
    ((_, options, answer),) = right(CASES / name)
    assert options[:2] == ("iron", "neon") and answer == "neon" and "those are the options" in caplog.text


@pytest.mark.parametrize(
    ("record", "named"),
    [
        ({"story": "Tom has a red kite.", "answer": "red"}, "story"),
        ({"text": "汤姆有一只红色的风筝，还有一条叫雷克斯的狗。", "answer": "红"}, "text"),
        ({"support": ["Tom has a kite.", "It is red."], "options": ["red", "blue"], "answer": "A"}, "support"),
        ({"candidates": ["red", "blue"], "answer": "red"}, "candidates"),
        ({"distractor1": "blue", "distractor2": "grey", "answer": "red"}, "distractor2"),
        ({"first": "red", "second": "blue", "answer": "A"}, "second"),
        ({"level": 3, "subject": "colours", "answer": "red"}, None),
    ],
)
def test_a_column_that_may_hold_options_or_a_passage_is_named(record, named, caplog):
    assert tasks.from_table([{"question": "Colour?"} | record]).questions[0].text == "Colour?"
    assert repr(named) in caplog.text if named else not caplog.text


@pytest.mark.parametrize(("name", "count"), [("article.jsonl", 1), ("body.jsonl", 1), ("merged_context.xlsx", 2)])
def test_every_question_has_its_passage(name, count):
    assert [q.text[:7] for q in tasks.from_table(CASES / name).questions] == ["Tom has"] * count


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_file_has_one_decimal_mark(tmp_path, delimiter):
    (tmp_path / "t.csv").write_text((CASES / "decimal_comma.csv").read_text().replace(";", delimiter))
    task = tasks.from_table(tmp_path / "t.csv")
    assert list(task.answers.values()) == ["1.5", "1234.5", "12000", "0.125"]
    assert not any(grade(task, question, "125") for question in task.questions)


def test_a_comma_that_may_part_a_list_or_thousands(tmp_path):
    roots = tasks.from_table([{"question": "Roots?", "answer": "1,2"}])
    assert grade(roots, roots.questions[0], "1, 2")
    mixed = read(tmp_path, 'question,answer\nRoots?,"1,2"\nHalf?,0.5\nSum?,"2,125"\n')
    assert [mixed[text][1] for text in ("Roots?", "Sum?")] == ["1,2", "2,125"]
    for text in ('question,answer\nRoots?,"1,2"\nSum?,"2,125"\n', "question;answer\nOne?;1\nSum?;2,125\n"):
        with pytest.raises(InputError, match="line 3: cannot tell if 2,125 is 2125"):
            read(tmp_path, text)


def test_windows_1252():
    assert tasks.from_table(CASES / "windows_1252.csv").questions[0].text == "São João é aí"


def test_a_file_without_a_header_is_read_as_mmlu_publishes_it(tmp_path):
    for table in (CASES / "no_header.csv", pd.read_csv(CASES / "no_header.csv", header=None)):
        assert [answer for *_, answer in right(table)] == ["neon", "tin"]
    found = read(tmp_path, '"Two\nlines, and ""a"" quote",question,None,x,y,B\nWhich grade?,B,A,D,C,A\n')
    assert found == {
        'Two\nlines, and "a" quote': (("question", "None", "x", "y"), 1),
        "Which grade?": (("B", "A", "D", "C"), 0),
    }
    assert read(tmp_path, "Which is a gas?,iron,neon,tin,B,\n") == {"Which is a gas?": (GASES, 1)}
    for first in ("7", "school physics"):
        with pytest.raises(InputError, match="Head one column 'question'"):
            read(tmp_path, f"{first},Which is a gas?,iron,neon,B\n")


def test_a_header_of_two_rows(tmp_path):
    assert read(tmp_path, "question,options,,,answer\n,A,B,C,\nGas?,iron,neon,tin,B\n") == {"Gas?": (GASES, 1)}


def test_rows_that_are_added_leave_the_earlier_questions_in_the_sample():
    table = [{"question": f"Twice {number}?", "answer": 2 * number} for number in range(110)]
    before = tasks.from_table(table[:100], 20).questions
    added = set(tasks.from_table(table[100:]).questions)
    kept = [question for question in tasks.from_table(table, 20).questions if question not in added]
    assert len(kept) > 15 and kept == list(before[: len(kept)])
    assert set(before) < set(tasks.from_table(table, 30).questions)
    assert before == tasks.from_table(table[:100][::-1], 20).questions != tasks.from_table(table[:100], 20, 1).questions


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


def test_a_text_with_many_bars_is_no_list_of_options():
    rows = [{"question": f"What is |{n}|?", "answer": str(100 + n), "working": "|x" * 40} for n in range(3)]
    assert not any(question.options for question in tasks.from_table(rows).questions)
