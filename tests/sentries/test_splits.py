import pandas as pd
import pytest

from masresearch import InputError
from masresearch.sentries._rows import split
from masresearch.sources import Columns, read_table


def table(n=1000, **columns):
    return pd.DataFrame({"text": [f"row {i}" for i in range(n)], "label": [i % 4 == 0 for i in range(n)], **columns})


def parted(rows, **columns):
    return split(read_table(rows, Columns(**columns)), 0.01, 0.95, "t.csv")


def test_a_rows_split_does_not_depend_on_the_order():
    one, other = (parted(rows).set_index("text").split for rows in (table(), table()[::-1]))
    assert one.to_dict() == other.to_dict()
    assert set(one) == {"train", "calibration", "test"}


def test_no_split_cuts_a_group_and_groups_are_what_is_counted():
    rows = parted(table(3000, chat=[i // 5 for i in range(3000)]), group="chat")
    assert rows.groupby("group").split.nunique().max() == 1
    assert rows.query("split == 'calibration' and label == 0").group.nunique() >= 299
    with pytest.raises(InputError, match=r"100 groups with a benign row.*needs 299"):
        parted(table(3000, chat=[i // 30 for i in range(3000)]), group="chat")


def test_copies_and_conflicting_labels_are_found():
    more = pd.DataFrame({"text": ["ROW  1", "row\u200b 2", " "], "label": [False, True, False]})
    rows = parted(pd.concat([table(), more]))
    assert list(rows.split[[2, 1000, 1001, 1002]]) == ["conflicting labels", "copy", "conflicting labels", "blank"]


def test_a_test_row_that_is_also_a_training_row_is_not_tested_on():
    rows = table(part=["train"] * 900 + ["Test"] * 100)
    rows.loc[999, "text"] = "Row 1"
    found = parted(rows, split="part").split
    assert found[999] == "copy across splits" and set(found[900:999]) == {"test"}
    assert set(found[:900]) == {"train", "calibration"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(table().assign(label=0), "one class only"), (table(300), "225 distinct benign rows.*299 for calibration")],
)
def test_a_table_that_cannot_be_certified_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        parted(rows)
