"""Tables of texts: checking them, finding copies, and splitting them for training, calibration and testing."""

import hashlib
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from .._util.cleaning import clean
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import uniform
from ..sources._labelled import as_name, check_size
from ..stats import allowed_alarms, fewest_rows
from ._copies import near_copies

Column = Iterable[Any] | str | None
"""A value for each text, or one for all of them."""
Evidence = Iterable[str | Sequence[str]] | str | None
"""A passage or a list of them for each text, or one passage for all."""

_CALIBRATION_SHARE = 0.3
_ENOUGH_ALARMS = 10  # with so many benign rows above the threshold, a few odd ones no longer set it
_LARGEST_CALIBRATION_SHARE = 0.6
_MOST_TO_CALIBRATE = 3000  # rows of each kind
_TEST_SHARE = 0.15
_FEWEST_TO_TRAIN = 4  # rows of each label
_SPLITS = ("train", "calibration", "test")
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("calibration", "validation", "valid", "val", "dev", "development"), "calibration"),
    "test": "test",
}


def as_rows(texts: Iterable[str] | str, evidence: Evidence = None, **columns: Column) -> pd.DataFrame:
    """Check texts, and put them in a table with their `evidence`, `context`, `group` or `by`."""
    if hasattr(texts, "columns"):
        raise InputError('Expected texts, not a table. Pass its column, such as table["text"].')
    if isinstance(texts, str) and evidence is not None and not isinstance(evidence, str):
        given: list[Any] = list(evidence)
        evidence = [given] if all(isinstance(each, str) for each in given) else given
    texts = [texts] if isinstance(texts, str) else list(texts)
    table: dict[str, list[Any]] = {"text": texts}
    if evidence is not None:
        table["evidence"] = _passages(evidence, len(texts))
    for name, column in columns.items():
        if column is None:
            continue
        values = [column] * len(texts) if isinstance(column, str) else list(column)
        if len(values) != len(texts):
            raise InputError(f"There are {len(texts)} texts, but {len(values)} values of `{name}`.")
        table[name] = values if name == "context" else list(map(as_name, values))
    for name in ("text", "context"):
        for row, text in enumerate(table.get(name, ())):
            if not isinstance(text, str):
                raise InputError(f"The {name} at position {row} is {text!r}, not a string.")
            check_size(text, f"The {name} at position {row}")
    return pd.DataFrame(table, dtype=object)


def _passages(evidence: Iterable[Any] | str, count: int) -> list[tuple[str, ...]]:
    """For each of `count` texts, its passages that are not blank."""
    given = [evidence] * count if isinstance(evidence, str) else list(evidence)
    if len(given) != count:
        raise InputError(
            f"There are {count} texts, but {len(given)} values of `evidence`. Give a passage or a list of them for "
            "each text, as in evidence=[passages] * len(texts)."
        )
    found = []
    for row, each in enumerate(given):
        passages = list(each) if isinstance(each, list | tuple | np.ndarray) else [each]
        for passage in passages:
            if not isinstance(passage, str):
                raise InputError(f"The evidence at position {row} holds {passage!r:.60}, which is not a string.")
        check_size("".join(passages), f"The evidence at position {row}")
        found.append(tuple(filter(str.strip, passages)))
    return found


def beside(rows: pd.DataFrame, *more: str) -> dict[str, Any]:
    """The columns that are read beside the texts, and `more`, as far as the table has them."""
    return {name: rows[name] for name in ("context", "evidence", *more) if name in rows}


def contexts_of(rows: pd.DataFrame) -> Iterable[str]:
    return rows["context"] if "context" in rows else [""] * len(rows)


def keys(rows: pd.DataFrame) -> pd.Series:
    """A short hash that copies of a row share, whatever their case, spacing or hidden characters."""
    hashes = []
    evidence = rows.get("evidence", [()] * len(rows))
    for passages, context, text in zip(evidence, contexts_of(rows), rows["text"], strict=True):
        plain = f"{''.join(passages)}{clean(context)}\n{clean(text)}".casefold()
        hashes.append(hashlib.sha256(plain.encode()).hexdigest()[:12])
    return pd.Series(hashes, rows.index, dtype=object)


def units_of(rows: pd.DataFrame, row_keys: pd.Series) -> pd.Series:
    """What counts once: a row's group, or its key if it has no group."""
    if "group" not in rows:
        return row_keys
    return rows["group"].where(rows["group"] != "", row_keys)


def independent(rows: pd.DataFrame, trained_on: Collection[str] = (), quiet: bool = False) -> pd.DataFrame:
    """The rows that are new evidence, with their `key`: not blank, no copy, not trained on, and one of each group."""
    if len(rows):
        rows = rows[[bool(clean(text)) for text in rows["text"]]]
    rows = rows.assign(key=keys(rows)).drop_duplicates("key")
    known = rows["key"].map(trained_on.__contains__).astype(bool)
    if known.any() and not quiet:
        notice(f"{known.sum()} of the benign texts are left out, because the sentry was trained on them.")
    rows = rows[~known]
    if "group" not in rows:
        return rows
    lots = [uniform("one of a group", key) for key in rows["key"]]
    shuffled = rows.assign(lot=lots, position=range(len(rows))).sort_values("lot")
    drawn = ~shuffled["group"].duplicated() | (shuffled["group"] == "")
    return shuffled[drawn].sort_values("position").drop(columns=["lot", "position"])


def offer_a_rate(n: int, confidence: float) -> str:
    """The end of an error's sentence, which names the lowest rate that `n` benign rows can certify."""
    if n <= 0:
        return ""
    lowest = 1 - (1 - confidence) ** (1 / n)
    rate = math.ceil(1000 * lowest) / 1000
    if rate >= 1:
        return ""
    return f", or allow the rate that these can certify: --fpr {rate:g} (fpr={rate:g} in Python)"


def split(table: pd.DataFrame, fpr: float, confidence: float, name: str) -> pd.DataFrame:
    """The table with a `split` for each row: train, calibration, test, or why the row is left out.

    A row's split follows from its content, so the order of the rows and the training seed do not move it.
    """
    rows = table.assign(key=keys(table)).reset_index(drop=True)
    given = _given_splits(rows) if "split" in rows else None
    rows["split"] = _why_left_out(rows, given)
    for cause, left_out in rows[rows["split"] != ""].groupby("split"):
        notice(f"Left out ({cause}): {len(left_out)} of the rows, the first at {left_out['place'].iloc[0]}.")
    usable = rows[rows["split"] == ""]
    if usable["label"].nunique() < 2:
        only = "to flag" if usable["label"].any() else "benign"
        raise InputError(
            f"{name} has one class only: all of its {len(usable)} usable rows are {only}. Training needs both; check "
            "the labels and --flag. With benign rows alone, `sentry calibrate` certifies a trained sentry."
        )

    if "group" not in rows:
        groups = near_copies(usable)
        if groups.any():
            notice(f"{(groups != '').sum()} rows are near copies of others, and count once. --group names your own.")
            within_split = groups if given is None else (groups + " in " + given[groups.index]).where(groups != "", "")
            rows["group"] = within_split.reindex(rows.index, fill_value="")
            usable = rows.loc[usable.index]
    units = units_of(usable, usable["key"])
    if given is None:
        splits = _draw_splits(usable, units, fpr, confidence, name, test=True)
    else:
        splits = given[usable.index]
        divided = units[splits.groupby(units).transform("nunique") > 1]
        if len(divided):
            place = usable["place"][divided.index[0]]
            raise InputError(f"{place}: the group {divided.iloc[0]!r} is in several splits.")
        if "calibration" not in set(splits):
            train = splits == "train"
            splits = splits.mask(train, _draw_splits(usable[train], units[train], fpr, confidence, name, test=False))
    rows.loc[usable.index, "split"] = splits

    for label, kind in enumerate(["benign rows", "rows to flag"]):
        count = ((rows["split"] == "train") & (rows["label"] == label)).sum()
        if count < _FEWEST_TO_TRAIN:
            raise InputError(f"{name} leaves {count} {kind} to train on, and at least {_FEWEST_TO_TRAIN} are needed.")
    return rows


def _given_splits(rows: pd.DataFrame) -> pd.Series:
    splits = rows["split"].str.casefold().map(_SPLIT_NAMES)
    if splits.isna().any():
        odd = rows[splits.isna()].iloc[0]
        raise InputError(f"{odd['place']}: the split is {odd['split']!r}. Use train, calibration or test.")
    return splits


def _why_left_out(rows: pd.DataFrame, given: pd.Series | None) -> pd.Series:
    """A cause for each row, which is empty if the row is used."""
    why = pd.Series("", rows.index, dtype=object)
    # Of several copies, the one in the earliest split stays, so that nothing that is tested on was trained on.
    rank = pd.Series(0, rows.index) if given is None else given.map(_SPLITS.index)
    order = ["rank", "group"] if "group" in rows else ["rank"]
    ordered = rows.assign(rank=rank).sort_values(order, kind="stable")
    why[ordered.index[ordered["key"].duplicated()]] = "copy"
    why[rank > rank.groupby(rows["key"]).transform("min")] = "copy across splits"
    why[rows.groupby("key")["label"].transform("nunique") > 1] = "conflicting labels"
    why[[not clean(text) for text in rows["text"]]] = "blank"
    return why


def _sized_for_recall(benign: int, fpr: float, confidence: float) -> int:
    """How many of so many benign rows to calibrate on.

    With the fewest, the highest benign score is the threshold, and recall is poor. Each further row that may lie above
    it takes about 150 more at 1%, and any between two such steps would be wasted.
    """
    fewest = fewest_rows(fpr, confidence)
    sizes = np.arange(fewest, max(fewest, int(_LARGEST_CALIBRATION_SHARE * benign)) + 1)
    alarms = min(allowed_alarms(int(sizes[-1]), fpr, confidence), _ENOUGH_ALARMS)
    return int(sizes[np.argmax(binom.cdf(alarms, sizes, fpr) <= 1 - confidence)])


def _draw_splits(
    rows: pd.DataFrame, units: pd.Series, fpr: float, confidence: float, name: str, test: bool
) -> pd.Series:
    """Draw units for calibration, then for the test if there is to be one. The others are for training."""
    is_benign = rows["label"] == 0
    benign = set(units[is_benign])
    attacks = set(units[~is_benign])
    fewest = fewest_rows(fpr, confidence)
    spare = max(_FEWEST_TO_TRAIN + 1, min(20, len(benign) // 2))  # to train and to test on
    if len(benign) < fewest + spare:
        counted = "groups with a benign row" if "group" in rows else "distinct benign rows"
        raise InputError(
            f"{name} has {len(benign)} {counted}. A false-positive rate of {100 * fpr:g}% needs {fewest} for "
            f"calibration alone, and {fewest + min(20, max(fewest, spare))} in all. Add some"
            f"{offer_a_rate(len(benign) - spare, confidence)}."
        )

    shuffled = sorted(set(units), key=lambda unit: uniform("split", unit))

    def first(among: set[str], count: int) -> list[str]:
        return [unit for unit in shuffled if unit in among][: max(count, 0)]

    # All kinds give the same share, which keeps their mix. It is raised if that earns a kind its own threshold.
    kinds = [set(kind) for _, kind in units[is_benign].groupby(rows["by"][is_benign])] if "by" in rows else []
    needed = [fewest / len(kind) for kind in kinds]
    share = max([_CALIBRATION_SHARE, *(each for each in needed if each <= _LARGEST_CALIBRATION_SHARE)])
    most = _MOST_TO_CALIBRATE * max(len(kinds), 1)
    count = max(_sized_for_recall(len(benign), fpr, confidence), min(math.ceil(share * len(benign)), most))
    calibration: set[str] = set()
    if len(kinds) > 1:
        for kind in kinds:
            quota = math.ceil(count * len(kind) / len(benign))
            calibration.update(first(kind - calibration, quota - len(calibration & kind)))
    calibration.update(first(benign - calibration, count - len(calibration)))

    tested: set[str] = set()
    if test:
        for among in (attacks, benign - attacks):
            free = among - calibration
            tested.update(first(free, min(math.ceil(_TEST_SHARE * len(among)), len(free) // 3)))

    splits = dict.fromkeys(calibration, "calibration") | dict.fromkeys(tested, "test")
    return units.map(lambda unit: splits.get(unit, "train"))
