"""One table, parted into rows to train on, to calibrate on and to test on."""

import math
from dataclasses import dataclass

import pandas as pd

from .._util.cleaning import clean
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import uniform
from ..stats import fewest_rows
from ._certificate import keys, offer
from ._recipe import Recipe

_CALIBRATION = 0.3
_MOST = 3000
_TEST = 0.15
_FEWEST_TO_TRAIN = 4
_NAMES = {"train": "train", "training": "train", "test": "test"}
_NAMES |= dict.fromkeys(("calibration", "validation", "valid", "val", "dev", "development"), "calibration")
_ORDER = ("train", "calibration", "test")
BLANK = "blank"
COPY = "copy"
CONFLICT = "conflicting labels"
LEAK = "copy across splits"


def split(table: pd.DataFrame, recipe: Recipe, name: str) -> pd.DataFrame:
    """The table with a `split` for each row: train, calibration, test, or why the row is left out.

    A row's split follows from its content, so the order of the rows and the training seed do not move it.
    """
    rows = table.assign(key=keys(table)).reset_index(drop=True)
    given = _given(rows) if "split" in rows else None
    rows["split"] = _left_out(rows, given)
    for cause, found in rows[rows["split"] != ""].groupby("split"):
        notice(f"Left out ({cause}): {len(found)} of the rows, the first at {found['place'].iloc[0]}.")
    usable = rows[rows["split"] == ""]
    if usable["label"].nunique() < 2:
        only = "to flag" if usable["label"].any() else "benign"
        raise InputError(
            f"{name} has one class only: all of its {len(usable)} usable rows are {only}. Training needs both; check "
            "the labels and --flag. With benign rows alone, `sentry calibrate` certifies a trained sentry."
        )
    # A row without a group is a group of its own.
    units = usable["group"].where(usable["group"] != "", usable["key"]) if "group" in usable else usable["key"]
    if given is None:
        parts = _draw(usable, units, recipe, name, test=True)
    else:
        parts = given[usable.index]
        cut = units[parts.groupby(units).transform("nunique") > 1]
        if len(cut):
            raise InputError(f"{usable['place'][cut.index[0]]}: the group {cut.iloc[0]!r} is in several splits.")
        if "calibration" not in set(parts):
            own = parts == "train"
            parts = parts.mask(own, _draw(usable[own], units[own], recipe, name, test=False))
    rows.loc[usable.index, "split"] = parts
    for label, kind in enumerate(["benign rows", "rows to flag"]):
        count = ((rows["split"] == "train") & (rows["label"] == label)).sum()
        if count < _FEWEST_TO_TRAIN:
            raise InputError(f"{name} leaves {count} {kind} to train on, and at least {_FEWEST_TO_TRAIN} are needed.")
    return rows


def _given(rows: pd.DataFrame) -> pd.Series:
    parts = rows["split"].str.casefold().map(_NAMES)
    if parts.isna().any():
        odd = rows[parts.isna()].iloc[0]
        raise InputError(f"{odd['place']}: the split is {odd['split']!r}. Use train, calibration or test.")
    return parts


def _left_out(rows: pd.DataFrame, given: pd.Series | None) -> pd.Series:
    why = pd.Series("", rows.index, dtype=object)
    # Of several copies, the one in the earliest split stays, so that nothing that is tested on was trained on.
    rank = pd.Series(0, rows.index) if given is None else given.map(_ORDER.index)
    ordered = rows.assign(rank=rank).sort_values(["rank", *(["group"] if "group" in rows else [])], kind="stable")
    why[ordered.index[ordered["key"].duplicated()]] = COPY
    why[rank > rank.groupby(rows["key"]).transform("min")] = LEAK
    why[rows.groupby("key")["label"].transform("nunique") > 1] = CONFLICT
    why[[not clean(text) for text in rows["text"]]] = BLANK
    return why


@dataclass
class _Units:
    """The groups that are not yet placed, in a random order."""

    names: list[str]

    def take(self, among: set[str], count: int) -> set[str]:
        taken = set([name for name in self.names if name in among][:count])
        self.names = [name for name in self.names if name not in taken]
        return taken


def _draw(rows: pd.DataFrame, units: pd.Series, recipe: Recipe, name: str, test: bool) -> pd.Series:
    benign = rows["label"] == 0
    fewest = fewest_rows(recipe.fpr, recipe.confidence)
    free = _Units(sorted(set(units), key=lambda unit: uniform("split", unit)))
    everyone = set(units[benign])
    spare = max(_FEWEST_TO_TRAIN + 1, min(20, len(everyone) // 2))  # to train and to test on
    if len(everyone) < fewest + spare:
        counted = "groups with a benign row" if "group" in rows else "distinct benign rows"
        raise InputError(
            f"{name} has {len(everyone)} {counted}. A false-positive rate of {100 * recipe.fpr:g}% needs {fewest} for "
            f"calibration alone, and {fewest + min(20, max(fewest, spare))} in all. Add some"
            f"{offer(len(everyone) - spare, recipe.confidence)}."
        )
    calibration: set[str] = set()
    # All kinds give the same share, which keeps their mix. It is raised if that earns a kind its own threshold.
    kinds = [set(part) for _, part in units[benign].groupby(rows["by"][benign])] if "by" in rows else []
    share = max([_CALIBRATION, *(fewest / len(kind) for kind in kinds if fewest / len(kind) <= 0.6)])
    count = max(fewest, min(math.ceil(share * len(everyone)), _MOST * max(len(kinds), 1)))
    for kind in kinds if len(kinds) > 1 else []:
        calibration |= free.take(kind, max(0, math.ceil(count * len(kind) / len(everyone)) - len(calibration & kind)))
    calibration |= free.take(everyone, max(0, count - len(calibration)))
    tested: set[str] = set()
    for among in (set(units[~benign]), everyone - set(units[~benign])) if test else ():
        left = len(among.intersection(free.names))
        tested |= free.take(among, min(math.ceil(_TEST * len(among)), left // 3))
    return units.map(lambda unit: "calibration" if unit in calibration else "test" if unit in tested else "train")
