"""The rows of a table that a figure draws, and their division into panels and series."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from .. import studies
from .._util.errors import InputError, unknown
from ._canvas import Canvas

Names = str | Sequence[str] | None
ESTIMATE = ["value", "low", "high"]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def check_columns(table: pd.DataFrame, *columns: str | None) -> None:
    if table.empty:
        raise InputError("There is nothing to draw: the table is empty.")
    for column in columns:
        if column and column not in table:
            raise unknown("column", column, table.columns)


def estimates(
    table: pd.DataFrame, names: Names, placed: Sequence[str | None]
) -> tuple[pd.DataFrame, dict[str, studies.Metric]]:
    """The summary's rows for the metrics with these `names`, in their order, and the metrics' declarations.

    A study's own table is summarised first, apart for each column that is `placed` in the figure.
    """
    columns = [column for column in dict.fromkeys(placed) if column and column != "metric"]
    check_columns(table, *columns)
    if studies.is_summary(table):
        summary = table
    elif "question" in columns:
        raise InputError("Intervals are over questions, so a question cannot have a place of its own in this figure.")
    else:
        by = [column for column in columns if column != "round"]
        summary = studies.summarise(table, by=by, by_round="round" in columns)
    declared = studies.metrics(summary)
    metrics = {}
    for name in listed(names) or declared:
        if name not in declared:
            raise unknown("metric", name, declared)
        metrics[name] = declared[name]
    rows = pd.concat([summary[summary["metric"] == name] for name in metrics], ignore_index=True)
    return rows, metrics


def check_apart(rows: pd.DataFrame, placed: Sequence[str | None]) -> None:
    """Refuse estimates that would be drawn in one place."""
    keys = [column for column in dict.fromkeys([*placed, "metric"]) if column]
    if not rows.duplicated(keys).any():
        return
    groups = rows.groupby(keys, dropna=False, observed=True)
    apart = [column for column in studies.settings(rows) if groups[column].nunique(dropna=False).max() > 1]
    if not apart:
        raise InputError(
            f"Several rows share one {', '.join(keys)}. Filter the table, or add a column that parts them."
        )
    raise InputError(
        f"Runs that differ in {', '.join(apart)} would be drawn as one. Keep one value of each with "
        "table.query(...), or give each a place in the figure."
    )


def scaled(rows: pd.DataFrame, metrics: dict[str, studies.Metric]) -> pd.DataFrame:
    """The rows with their estimates as they are shown: shares in percent, and their differences in points."""
    scales = [metrics[name].scale for name in rows["metric"]]
    return rows.assign(**{column: rows[column].astype(float) * scales for column in ESTIMATE})


def split(table: pd.DataFrame, column: str | None) -> dict[Any, pd.DataFrame]:
    """The rows for each value of a column, in the table's order. Rows that lack a value are a part of their own."""
    if column is None:
        return {"": table}
    values = table[column].astype(object).where(table[column].notna(), "not set")
    return dict(list(table.groupby(values.to_numpy(), sort=False)))


def panels(canvas: Canvas, table: pd.DataFrame, columns: Collection[str]) -> list[tuple[str, pd.DataFrame]]:
    """A title and the rows for each combination of the columns' values."""
    parts: list[tuple[list[str], pd.DataFrame]] = [([], table)]
    for column in columns:
        finer = []
        for words, rows in parts:
            for value, part in split(rows, column).items():
                finer.append(([*words, canvas.entry(column, value)], part))
        parts = finer
    return [(", ".join(dict.fromkeys(words)), rows) for words, rows in parts]


def is_scale(column: pd.Series) -> bool:
    """Whether a setting's values lie along an axis of numbers."""
    return pd.api.types.is_any_real_numeric_dtype(column) and column.notna().all() and column.nunique() > 1


def axis_label(canvas: Canvas, metric: studies.Metric) -> str:
    """`labels` may rename the whole label, or the metric in it."""
    return canvas.text(replace(metric, name=canvas.text(metric.name)).label)


def name_columns(canvas: Canvas, ax: Axes, column: str, names: Sequence[Any]) -> None:
    """Names along the horizontal axis: wrapped, and slanted if a word would reach into the next."""
    room = max(4, int(13 * canvas.panel_width / len(names)))
    texts = [canvas.text(name, column) for name in names]
    longest_word = max(map(len, " ".join(texts).split()), default=0)
    slant: dict[str, Any] = {}
    if longest_word > room:
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        room = 30
    texts = [textwrap.fill(text, room, break_on_hyphens=False) for text in texts]
    ax.set_xticks(range(len(names)), texts, parse_math=False, **slant)


def name_rows(canvas: Canvas, ax: Axes, column: str, names: Sequence[Any]) -> None:
    """Names along the vertical axis: wrapped, unless they have line breaks of their own."""
    texts = [canvas.text(name, column) for name in names]
    texts = [text if "\n" in text else textwrap.fill(text, 18) for text in texts]
    ax.set_yticks(range(len(names)), texts, parse_math=False)
