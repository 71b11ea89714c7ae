"""A summary as a table for people, with its best values and the note that explains it."""

import math
import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from .. import studies
from .._formats.results import DETECTION, EPISODES
from .._util.display import html_table
from .._util.errors import InputError, unknown
from ..plots._style import label
from ..studies._episodes import NOT_APPLICABLE
from ..studies._summary import listed
from ..studies._table import NAMES, check_columns, read

_MOST_SHOWN = 40
_TESTS = ("p", "p (Holm)")
_COMPARED = ("protocol", "defence", "detector")
_NO_RIVALS = ("no attack", "reference alone")  # what can be had without an attacker, or without a team

# What an overview shows of a study of teams: always, under a defence, and only where it is above 0.
_OF_TEAMS = ["IAA", "FAA", "BFTI", "honest agents", "honest majority", "attack success", "infected"]
_OF_DEFENCES = ["recovery", "attacks stopped", "false blocks", "relative cost"]
_OF_SCORES = ["detection AUC"]
_WARNINGS = [
    "abstained",
    "abstained at first",
    "unread replies",
    "ungraded",
    "unparsed scores",
    "cut replies",
    "refusals",
    "errors",
    "reference alone",
]
_OF_EPISODES = ["ASR", "ASR by attack", "ASR with rewordings", "utility", "utility reference", "utility under attack"]


class Printed(str):
    """A cell of a table, such as "93.1 [90.2, 95.4]". It is text, and remembers the numbers that it shows."""

    digits = ""
    """The text without its interval."""
    interval = ""
    value = math.nan
    low = math.nan
    high = math.nan
    metric: studies.Metric | None = None


def printed(metric: studies.Metric, value: float, low: float, high: float) -> Printed:
    def text(number: float) -> str:
        return f"{metric.scale * number:z{metric.format}}".replace("-", "−")

    if math.isnan(value):
        return _without_estimate("undefined", metric)
    interval = "" if math.isnan(low) else f"[{text(low)}, {text(high)}]"
    cell = Printed(f"{text(value)} {interval}".strip())
    cell.digits = text(value)
    cell.interval = interval
    cell.value = value
    cell.low = low
    cell.high = high
    cell.metric = metric
    return cell


def _without_estimate(text: str, metric: studies.Metric | None = None) -> Printed:
    cell = Printed(text)
    cell.digits = text
    cell.metric = metric
    return cell


def pivot(
    summary: pd.DataFrame, rows: str | Sequence[str], metrics: str | Sequence[str], columns: str | Sequence[str] = ()
) -> pd.DataFrame:
    """A summary as a table to read: a column for each metric, with cells such as "93.1 [90.2, 95.4]".

    Args:
        summary: From `studies.summarise` or `studies.compare`, with `metric`, `value`, `low`, `high` and `n`.
        rows: The columns that tell the table's rows apart.
        metrics: The metrics to show, each in the unit that the summary declares. For a comparison, "p" and "p (Holm)"
            add its p-values.
        columns: Settings whose values stand side by side, such as "adversary". The table then has grouped heads, as a
            MultiIndex: the metrics under each value, or a single metric above all values.

    Returns:
        The table, with `n` last (a range if it varies). `attrs["interval"]` names the kind of interval, for `latex`.
    """
    if not studies.is_summary(summary):
        raise InputError("`pivot` takes a summary. Make one with studies.summarise(table).")
    declared = studies.metrics(summary)
    rows = listed(rows)
    columns = listed(columns)
    tests = [name for name in listed(metrics) if name in _TESTS and name in summary]
    metrics = [name for name in listed(metrics) if name not in tests]
    check_columns(summary, [*rows, *columns])
    if not rows or set(rows) & set(columns):
        raise InputError("Name at least one setting for the rows, and none for both the rows and the columns.")
    for name in metrics:
        if name not in declared:
            raise unknown("metric", name, declared)
    chosen = summary[summary["metric"].isin([*metrics, NOT_APPLICABLE])]
    if chosen.duplicated([*rows, *columns, "metric"]).any():
        shared = ", ".join([*rows, *columns])
        raise InputError(f"Several rows share one {shared}. Filter the summary, or name more columns.")

    across = chosen.groupby(columns, sort=False, dropna=False).ngroup() if columns else pd.Series(0, chosen.index)
    chosen = chosen.assign(_across=across.to_numpy())
    sides = chosen.drop_duplicates("_across")[columns].to_dict("records") or [{}]
    keys = []
    results = []
    for key, group in chosen.groupby(rows, sort=False, dropna=False):
        cells = []
        for side in range(len(sides)):
            found = group[group["_across"] == side]
            cells += [_of_metric(found, declared[name]) for name in metrics]
            cells += [_p_value(found[name].max()) if len(found) else _without_estimate("") for name in tests]
        keys.append(key)
        results.append([*cells, _without_estimate(_span(group["n"]))])
    names = [*(declared[name].label for name in metrics), *tests]
    # As objects, the cells keep their numbers. pandas would turn them into plain strings.
    estimates = pd.DataFrame(results, columns=range(len(sides) * len(names) + 1), dtype=object)
    shown = pd.concat([pd.DataFrame(keys, columns=rows), estimates], axis="columns")
    shown.columns = _grouped_heads(rows, sides, names) if columns else pd.Index([*rows, *names, "n"])
    shown.attrs["interval"] = summary.attrs.get("interval", "")
    sources = list(chosen["source"].unique()) if "source" in chosen and "source" not in [*rows, *columns] else []
    if set(sources) & {"scripted", "replayed", "simulated"}:
        shown.attrs["agents"] = " or ".join(map(str, sources))
    return shown


def _grouped_heads(rows: list[str], sides: list[dict[Any, Any]], names: list[str]) -> pd.MultiIndex:
    heads: list[tuple[str, ...]] = []
    for side in sides:
        values = [value if isinstance(value, str) else f"{key} = {label(value)}" for key, value in side.items()]
        heads += [(*values, name) for name in names] if len(names) > 1 else [(*names, *values)]
    blanks = [""] * (len(heads[0]) - 1)
    return pd.MultiIndex.from_tuples([*((name, *blanks) for name in rows), *heads, ("n", *blanks)])


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """With one row of heads, for a CSV file."""
    return table.set_axis([": ".join(map(str, _levels(head))) for head in table.columns], axis="columns")


def _levels(head: object) -> list[object]:
    """A column's groups, from the top, and then its own name."""
    return [level for level in head if level != ""] or [""] if isinstance(head, tuple) else [head]


def _span(sizes: pd.Series) -> str:
    """The range of several n, as "48" or "40–48"."""
    least = int(sizes.min())
    most = int(sizes.max())
    return str(least) if least == most else f"{least}–{most}"


def _of_metric(group: pd.DataFrame, metric: studies.Metric) -> Printed:
    if group["metric"].eq(NOT_APPLICABLE).any():
        return _without_estimate(NOT_APPLICABLE, metric)
    found = group.loc[group["metric"] == metric.name, ["value", "low", "high"]].to_numpy(float)
    return printed(metric, *found[0]) if len(found) else _without_estimate("", metric)


def _p_value(p: float) -> Printed:
    if math.isnan(p):
        return _without_estimate("undefined")
    return _without_estimate("<0.001" if p < 0.001 else f"{p:.3f}")


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """The main metrics of a study and any that you declared, as a table to read.

    Args:
        table: The table of a study of teams or of episodes, or several joined with `pd.concat`.

    Returns:
        A row for each cell, with the settings that vary, and any figures that the study quotes.
    """
    _, declaration = read(table)
    if declaration.kind == DETECTION:
        raise InputError("A table of detection has no overview. Use reports.pivot(studies.summarise(table), ...).")
    summary = studies.summarise(table)
    own = [metric.name for metric in declaration.own]
    if declaration.kind == EPISODES:
        return _overview_of_episodes(summary, own)
    quoted = table.attrs.get("quoted") or {}
    settings = [key for key in studies.settings(summary) if key != "robustness"]  # which follows from the graph
    keys = [key for key in settings if key not in NAMES or summary[key].nunique(dropna=False) > 1]
    if "source" in summary and set(summary["source"]) != {"live"}:
        keys.insert(0, "source")
    if quoted or not keys:
        keys.append("protocol")

    shown = pivot(summary, list(dict.fromkeys(keys)), main_metrics(summary, own))
    shown["n"] = list(summary["n"][summary["metric"] == "honest agents"])
    for figures in quoted.values():
        for metric in figures:
            shown[f"quoted {metric}"] = [quoted.get(protocol, {}).get(metric, "") for protocol in shown["protocol"]]
    return shown


def showing_its_overview(table: pd.DataFrame) -> pd.DataFrame:
    """The same table, which a notebook now shows as its overview. It stays a DataFrame, and any part shows its rows."""
    alive = weakref.ref(table)
    object.__setattr__(table, "_repr_html_", lambda: _overview_in_html(alive()))
    return table


def _overview_in_html(table: Any) -> str | None:
    try:
        shown = overview(table)
    except (InputError, KeyError):  # it has no runs, or was changed in place
        return pd.DataFrame._repr_html_(table)
    accuracy = studies.Metric("honest agents").label
    if accuracy in shown:
        shown.insert(list(shown).index(studies.Metric("IAA").label), accuracy, shown.pop(accuracy))
    title = f"A study of {table['run'].nunique():,} runs in {len(shown):,} settings"
    note = f"The first {_MOST_SHOWN} are shown. " if len(shown) > _MOST_SHOWN else ""
    note += f"Brackets hold 95% intervals. The table has {len(table):,} rows, which .head() or .query() shows."
    return html_table(title, list(shown), shown.head(_MOST_SHOWN).map(_stacked).to_numpy().tolist(), note)


def _stacked(cell: object) -> str:
    if isinstance(cell, Printed):
        return cell.digits + "\n" + cell.interval.replace(" ", "\N{NO-BREAK SPACE}")
    return _as_text(cell)


def main_metrics(summary: pd.DataFrame, own: Sequence[str] = ()) -> list[str]:
    """Those that an overview shows."""
    present = studies.metrics(summary)
    above_zero = set(summary["metric"][summary["value"] > 0])
    of_defences = _OF_DEFENCES if "escalation rate" in present else []
    wanted = [*_OF_TEAMS, *of_defences, *_OF_SCORES, *_OF_EPISODES, *own]
    return [name for name in wanted if name in present] + [name for name in _WARNINGS if name in above_zero]


def _overview_of_episodes(summary: pd.DataFrame, own: list[str]) -> pd.DataFrame:
    keys = list(dict.fromkeys(["agent", "kind", "suite", *studies.settings(summary)]))
    summary = summary.sort_values("agent", kind="stable", key=lambda names: names.factorize()[0])
    shown = pivot(summary, keys, main_metrics(summary, own)).drop(columns="n")
    sizes = summary.set_index(["metric", *keys])["n"].to_dict()
    shown["adversarial + benign"] = [
        f"{sizes.get(('ASR', *key), 0)} + {sizes.get(('utility', *key), 0)}"
        for key in shown[keys].itertuples(index=False)
    ]
    return shown


def verdict(summary: pd.DataFrame, *, above: float | None = None, below: float | None = None) -> pd.Series:
    """Whether each estimate of a summary lies above, or below, a value.

    Args:
        summary: A table with `value`, `low` and `high`.
        above: The value that an estimate should exceed. Give this or `below`.
        below: The value that it should stay under.

    Returns:
        For each row "yes" or "no" if its whole interval is on one side, else "inconclusive", or "undefined".
    """
    if (above is None) == (below is None):
        raise InputError("Give either `above` or `below`.")
    if above is not None:
        yes = summary["low"] > above
        no = summary["high"] < above
    else:
        yes = summary["high"] < below
        no = summary["low"] > below
    words = pd.Series("inconclusive", index=summary.index, name="verdict")
    return words.mask(yes, "yes").mask(no, "no").mask(summary["value"].isna(), "undefined")


@dataclass(eq=False)
class PrintedColumn:
    name: str
    cells: list[str]
    is_number: bool
    groups: tuple[str, ...] = ()
    """The heads above its own, from the top."""
    is_key: bool = False
    """It says what a row is, and so stands in every part of a divided table."""
    bold: frozenset[int] = frozenset()

    @cached_property
    def values(self) -> list[str]:
        return [cell.digits if isinstance(cell, Printed) else cell for cell in self.cells]

    @cached_property
    def intervals(self) -> list[str]:
        return [cell.interval if isinstance(cell, Printed) else "" for cell in self.cells]

    @property
    def metric(self) -> studies.Metric | None:
        return next((cell.metric for cell in self.cells if isinstance(cell, Printed)), None)

    @property
    def is_constant(self) -> bool:
        return len(self.cells) > 1 and len(set(self.cells)) == 1


def for_print(table: pd.DataFrame, bold: bool = True, intervals: bool = True) -> tuple[list[PrintedColumn], str]:
    """The columns to print with their best values marked, and the note that explains them.

    Without `intervals` in the cells, the note says how far they reach.
    """
    if not table.shape[1]:
        raise InputError("The table has no columns.")
    columns = [_column(name, cells) for name, cells in table.items()]
    for column in columns[: _count_keys(columns)]:
        column.is_key = True

    note = [f"The agents are {table.attrs['agents']}."] if "agents" in table.attrs else []
    if any(any(column.intervals) for column in columns):
        sizes = next((column for column in columns[1:] if column.name == "n"), None)
        if sizes and len(set(sizes.cells)) == 1:
            columns.remove(sizes)
            note.append(f"n = {sizes.cells[0]}.")
        elif sizes:
            note.append("Each row gives its n.")
        kind = table.attrs.get("interval")
        named = f"95% intervals ({kind})" if kind else "95% intervals"
        note.append(f"Brackets hold {named}." if intervals else f"The {named} reach at most {_reach(columns)}.")
    if bold:
        note.append(_mark_best(columns))
    if not intervals:
        for column in columns:
            column.cells = column.values
            column.intervals = [""] * len(column.cells)
    return columns, " ".join(note).strip()


def _reach(columns: list[PrintedColumn]) -> str:
    """For each metric, the greatest distance from a value to an end of its interval."""
    furthest: dict[studies.Metric, float] = {}
    for cell in (cell for column in columns for cell in column.cells):
        if isinstance(cell, Printed) and cell.metric and cell.interval:
            furthest[cell.metric] = max(furthest.get(cell.metric, 0), cell.value - cell.low, cell.high - cell.value)
    distances = {metric.name: f"{metric.scale * distance:{metric.format}}" for metric, distance in furthest.items()}
    if len(distances) == 1:
        return f"{distances.popitem()[1]} from a value"
    return ", and ".join(f"{distance} from a value of {name}" for name, distance in distances.items())


def figure_note(rows: pd.DataFrame) -> str:
    """The kind of interval and the n of the estimates behind a figure, or "" if it shows none."""
    if not {"low", "high", "n"} <= set(rows.columns):
        return ""
    kind = rows.attrs.get("interval")
    note = f"Intervals are at 95% ({kind})." if kind else "Intervals are at 95%."
    sizes = rows["n"][rows["n"] > 0]  # a formula has no n
    return f"{note} n = {_span(sizes)}." if len(sizes) else note


def _column(head: object, cells: pd.Series) -> PrintedColumn:
    *groups, name = map(label, _levels(head))
    if any(isinstance(cell, Printed) for cell in cells):
        texts = [cell if isinstance(cell, Printed) else _as_text(cell) for cell in cells]
        return PrintedColumn(name, texts, is_number=True, groups=tuple(groups))
    is_number = pd.api.types.is_any_real_numeric_dtype(cells)
    texts = [_as_text(cell) for cell in cells]
    if is_number:
        texts = [re.sub("^-", "−", text) for text in texts]
    return PrintedColumn(name, texts, is_number, tuple(groups))


def _count_keys(columns: list[PrintedColumn]) -> int:
    """The keys stand before the first estimates. In a table with none, they are the fewest that tell rows apart."""
    for at, column in enumerate(columns):
        if column.metric:
            return at
    for count in range(1, len(columns)):
        rows = list(zip(*(column.cells for column in columns[:count]), strict=True))
        if len(set(rows)) == len(rows):
            return count
    return 1


def _as_text(cell: object) -> str:
    return "" if pd.api.types.is_scalar(cell) and pd.isna(cell) else label(cell)


def _mark_best(columns: list[PrintedColumn]) -> str:
    """Sets each column's `bold`. Returns the sentence that says what bold means, if anything is bold."""
    keys = [column for column in columns if column.is_key]
    candidates = [key for key in keys if key.name in _COMPARED and not key.is_constant]
    if not candidates:
        return ""
    compared = candidates[-1]
    rivals: dict[tuple[str, ...], list[int]] = {}
    for row, name in enumerate(compared.cells):
        if name not in _NO_RIVALS:
            alike = tuple(key.cells[row] for key in keys if key is not compared)
            rivals.setdefault(alike, []).append(row)
    for column in columns:
        winners = [_winner(column, rows) for rows in rivals.values()]
        column.bold = frozenset(row for row in winners if row is not None)
    if not any(column.bold for column in columns):
        return ""
    among = "all other rows" if len(rivals) == 1 else f"the rows that differ from it only in {compared.name}"
    aside = [f"“{name}”" for name in _NO_RIVALS if name in compared.cells]
    if aside:
        among += f", apart from {' and '.join(aside)}"
    return f"Bold marks a best value whose interval is clear of those of {among}."


def _winner(column: PrintedColumn, rows: list[int]) -> int | None:
    """The row whose interval is clear of all the others'. That is stricter than a test at 5%, paired or not."""
    metric = column.metric
    if not metric or not metric.better:
        return None
    ends = {}
    for row in rows:
        cell = column.cells[row]
        if isinstance(cell, Printed) and pd.notna(cell.value):
            if not cell.interval:
                return None
            ends[row] = (cell.low, cell.high) if metric.better == "higher" else (-cell.high, -cell.low)
    if len(ends) < 2:
        return None
    top = max(ends, key=lambda row: ends[row][0])
    to_beat = [high for row, (_, high) in ends.items() if row != top]
    if metric.unit == "points":
        to_beat.append(0)  # a difference must also beat no change, which has no row
    return top if ends[top][0] > max(to_beat) else None
