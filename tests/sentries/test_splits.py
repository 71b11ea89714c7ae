import random

import pandas as pd
import pytest

from masresearch import InputError
from masresearch.sentries._copies import near_copies
from masresearch.sentries._rows import independent, split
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


@pytest.mark.parametrize(("benign", "calibration"), [(450, 299), (1000, 473), (1400, 773), (4000, 1693), (9000, 2700)])
def test_calibration_takes_enough_rows_that_one_odd_row_does_not_set_the_threshold(benign, calibration):
    rows = pd.DataFrame({"text": [f"row {i}" for i in range(benign + 100)], "label": [0] * benign + [1] * 100})
    assert (parted(rows).split == "calibration").sum() == calibration


def test_near_copies_are_a_group_but_a_form_of_the_traffic_is_not():
    draw = random.Random(0)
    words = [f"word{i}" for i in range(5000)]
    letters = [" ".join(draw.sample(words, 20)) for _ in range(700)]
    copies = [f"Dear {name}, {letter}" for letter in letters for name in ("Ann", "Bo", "Cy")]
    receipts = [
        f"Thank you. Your order has been packed, and it will reach you within a week. No. {i}" for i in range(200)
    ]
    rows = pd.DataFrame({"text": copies + receipts, "label": [i < 300 for i in range(2300)]})
    found = parted(rows)
    assert set(found.group[2100:]) == {""} and 700 <= found.group[:2100].nunique() <= 705
    assert found[:2100].groupby("group").split.nunique().drop("", errors="ignore").max() == 1
    assert set(parted(rows.assign(id=range(2300)), group="id").group.value_counts()) == {1}


def test_a_shared_context_makes_no_near_copies():
    request = "Please look through all of my open orders from last month and tell me which of them were sent late."
    texts = [
        "Two were late.",
        "None, it seems.",
        "The lamp came to us on Monday, and it was left at the door at noon.",
        "The lamp came to us on Monday, and it was left at the door at ten.",
    ]
    rows = pd.DataFrame({"text": texts * 2, "context": [request] * 4 + ["Hi", "Ho", "Ha", "He"], "key": range(8)})
    assert list(near_copies(rows) != "") == [False, False, True, True, *[False] * 4]


def test_the_row_that_stands_for_a_group_keeps_its_place_in_the_users_file():
    rows = pd.DataFrame({"text": ["a", "b", "c"], "group": ["", "", "g"], "place": ["line 7", "line 9", "line 12"]})
    assert list(independent(rows)["place"]) == ["line 7", "line 9", "line 12"]
