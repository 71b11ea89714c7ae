import json

import pandas as pd
import pytest

from masresearch import InputError
from masresearch.models import Choose, Custom, Generate, Replay
from masresearch.models._replay import recording

TABLE = pd.DataFrame(
    {
        "Model": ["a", "b", "c", "d", "a"],
        "question": ["Half of 1?"] * 4 + ["Twice\n2?"],
        "reply": ["The answer is 2.", "The answer is 0.5", "So the answer is 1/2", None, 4],
    }
)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "memory"])
def test_a_table_of_recorded_replies(tmp_path, kind):
    TABLE.to_csv(tmp_path / "my.csv", index=False)
    TABLE.to_json(tmp_path / "my.jsonl", orient="records", lines=True)
    source = TABLE if kind == "memory" else tmp_path / f"my.{kind}"
    model = Replay.from_table(source, "a")
    assert (model.name, model.source) == ("a", "replayed")
    assert [r.text for r in model.run([Generate("Half of 1?"), Generate("Twice 2?")])] == ["The answer is 2.", "4"]
    assert Replay.from_table(source, "d").reply_to("Half of 1?") == "" and model.reply_to("Other?") is None


def test_a_column_for_each_model():
    model = Replay.from_table(pd.DataFrame({"problem": ["Q"], "x": ["1"], "y": ["2"]}), question="problem", reply="y")
    assert (model.name, model.reply_to("Q")) == ("y", "2")


@pytest.mark.parametrize(
    ("table", "model", "message"),
    [
        (TABLE, None, "several models"),
        (TABLE, "e", "Choose from: a, b"),
        (TABLE.drop(columns="Model"), None, "row 1: this question already has another reply"),
        (TABLE.drop(columns="reply"), "a", "Unknown column 'reply'"),
        (TABLE.assign(question=""), "a", "row 0: there is no question"),
        (TABLE.assign(Model=["a", "", "", "", ""]), "a", "row 1: the model is blank"),
    ],
)
def test_a_table_that_is_unclear_is_refused(table, model, message):
    with pytest.raises(InputError, match=message):
        Replay.from_table(table, model)


def test_a_study_names_a_zeroeval_file_or_a_table(tmp_path):
    runs = [{"chat_history": ["..."], "problem": "P", "output": ["R"]}, {"problem": "Empty", "output": []}]
    (tmp_path / "gpt-4.1.json").write_text(json.dumps(runs))
    TABLE.to_csv(tmp_path / "my.csv", index=False)
    model = recording("gpt-4.1.json", tmp_path)
    assert (model.name, model.reply_to("P"), model.reply_to("Empty")) == ("gpt-4.1", "R", "")
    assert recording("my.csv", tmp_path, model="b").name == "b"
    with pytest.raises(InputError, match="Unknown recording"):
        recording("lost.csv", tmp_path)


def test_a_judge_does_what_a_recording_cannot():
    call = Choose("Is it?", ("yes", "no"))
    assert Replay("r", {}, Custom("judge", lambda call: (3, 1))).run([call])[0].probabilities == (0.75, 0.25)
    with pytest.raises(InputError, match="Give it a judge"):
        Replay("r", {}).run([call])


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "size"), [("zeroeval_math_l5/deepseek-v2.5-0908", 721), ("zeroeval_gsm/command-r", 1319)]
)
def test_zeroevals_own_files(name, size):
    model = Replay.zeroeval(name)
    assert (model.name, len(model._replies)) == (name.split("/")[1], size)


def test_a_question_is_found_however_its_accents_are_composed():
    assert Replay("m", {"Cafe\u0301?": "yes"}).reply_to("Caf\u00e9?") == "yes"
