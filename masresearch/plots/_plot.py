"""Estimates with their intervals: a metric against a setting, or against another metric."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullFormatter

from .._formats.results import DECLARED
from .._util.errors import InputError, unknown
from ..studies import Metric, is_summary
from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._rows import (
    ESTIMATE,
    Names,
    axis_label,
    check_apart,
    check_columns,
    estimates,
    is_scale,
    listed,
    name_columns,
    name_rows,
    panels,
    scaled,
    split,
)
from ._style import GUIDE, is_method

_ZERO: dict[str, Any] = {"color": GUIDE, "linewidth": 0.7, "zorder": 1}
_MARK: dict[str, Any] = _ZERO | {"linestyle": "--"}
_DOT: dict[str, Any] = {"linestyle": "none", "markersize": 4}
_WHISKER: dict[str, Any] = {"color": "black", "marker": ""}
_JOIN: dict[str, Any] = {"marker": "", "linewidth": 0.8}
_RING: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "none", "markeredgewidth": 0.9}
_HATCHES = ("", "/////", "....", "xxxx", "\\\\\\\\\\", "----", "||||", "++++")


@styled
def plot(
    table: pd.DataFrame,
    metric: Names = None,
    *,
    x: str | None = None,
    y: str | None = None,
    hue: str | None = None,
    col: Names = None,
    bars: bool = False,
    label: str = "",
    mark: float | Mapping[str, float] | None = None,
    mark_label: str = "",
    points: Names = None,
    flat: Names = None,
    log: str = "",
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """Metrics of any study with their 95% intervals: lines along a setting that is a number, and dots along any other.

    The intervals are those of the study's summary. Runs that differ in a setting are never averaged, so each setting
    that varies must be `x`, `y`, `hue` or `col`.

    Examples:
        >>> rows = [(name, r, "accuracy", 0.6, 0.5, 0.7, 20) for name in ("sac", "debate") for r in range(3)]
        >>> summary = pd.DataFrame(rows, columns=["protocol", "round", "metric", "value", "low", "high", "n"])
        >>> figure = plot(summary, "accuracy", x="round", hue="protocol", size="icml")
        >>> float(figure.get_figwidth()), [text.get_text() for text in figure.legends[0].texts]
        (3.25, ['SAC', 'debate'])

    Args:
        table: A study's table, or a summary of one, such as the result of `studies.compare`.
        metric: One of the summary's metrics, such as "honest agents", or several, which get a panel each. By default
            all are drawn. With `hue="metric"` they are the series of one panel.
        x: The setting along the horizontal axis, or "round". By default it is `hue`, or else the protocol or defence.
        y: In place of `x`, a setting that names rows of dots. It suits long names.
        hue: The setting that names the series.
        col: The setting that names the panels, or several.
        bars: Draw bars from 0, in place of dots or lines. The series are hatched, so that grey print tells them apart.
        label: A name for the axis of values. Several metrics then share that axis.
        mark: A value at which to draw a line, such as 0.01 for 1%, or one for each of some metrics.
        mark_label: What the legend calls that line.
        points: The series to draw as points alone, such as measurements. The others are then plain curves.
        flat: The series that do not depend on `x`, such as a baseline. Each is a level line in a band.
        log: The axes to make logarithmic: "x", "y" or "xy". A value of 0 is then left out.
        title: The figure's title.
    """
    if x and y:
        raise InputError("Give `x` or `y`, not both. For a metric over two settings, use `hue` or plots.heatmap.")
    if bars and (log or points or flat):
        raise InputError("Bars start at 0 and stand side by side, so they take no `log`, `points` or `flat`.")
    along = x or y or _default_axis(table, hue, listed(col))
    placed = [along, hue, *listed(col)]
    rows, metrics = estimates(table, metric, placed)
    points = _series_named(rows, hue, points)
    flat = _series_named(rows, hue, flat)
    is_flat = _in_series(rows, hue, flat)
    check_apart(rows[~_in_series(rows, hue, points)], placed)
    check_apart(rows[is_flat], [hue, *listed(col)])
    marks = _marks(mark, metrics)

    by_metric = len(metrics) > 1 and "metric" not in (along, hue)
    shared = bool(label) or not by_metric
    if shared and len({each.unit for each in metrics.values()}) > 1:
        raise InputError(f"{', '.join(metrics)} differ in their units, so they cannot share an axis.")
    canvas = Canvas(ax, size, palette, labels)
    shown = scaled(rows, metrics)
    settings = [column for column in listed(col) if column != "metric"]
    if shared:
        parts = panels(canvas, shown, ["metric", *settings] if by_metric else settings)
    else:
        parts = [part for one in split(shown, "metric").values() for part in panels(canvas, one, settings)]

    if not y and not bars and along != hue and is_scale(shown.loc[~is_flat, along]):
        keys = _draw_lines(canvas, shown, parts, along, hue, shared, points, flat, log)
    elif points or flat:
        raise InputError("`points` and `flat` need an `x` that is a number.")
    else:
        keys = _draw_dots(canvas, shown, parts, along, hue, shared, horizontal=bool(y), bars=bars)

    first_panels: dict[str, Axes] = {}
    for at, (panel, (heading, part)) in enumerate(zip(canvas.axes, parts, strict=True)):
        here = [metrics[name] for name in part["metric"].unique()]
        first = first_panels.setdefault(here[0].name, panel)
        if not shared and ax is None and first is not panel:  # the panels of one metric have one scale
            share = panel.sharex if y else panel.sharey
            share(first)
            first.autoscale(axis="x" if y else "y")
        line = panel.axvline if y else panel.axhline
        if here[0].unit == "points":
            line(0, **_ZERO)
        for value in {marks[each.name] for each in here if each.name in marks}:
            line(value, **_MARK)
        name = canvas.text(label) if label else _values_label(canvas, here)
        if y:
            panel.set_xlabel(_wrapped(name, canvas))
        elif not shared or at % canvas.columns == 0:
            panel.set_ylabel(textwrap.fill(name, 32))
        panel.set_title(_wrapped(heading, canvas))
        _set_log(panel, log)
    if marks and mark_label:
        keys[mark_label] = Line2D([], [], **_MARK)
    canvas.keep(rows)
    return canvas.finish(keys, title, hue)


def _draw_lines(
    canvas: Canvas,
    rows: pd.DataFrame,
    parts: Sequence[tuple[str, pd.DataFrame]],
    x: str,
    hue: str | None,
    shared: bool,
    points: Sequence[str],
    flat: Collection[str],
    log: str,
) -> dict[Any, Any]:
    """Returns the legend's handles."""
    columns = len(parts) if len(parts) <= 4 else 3
    axes = canvas.grid(len(parts), columns, COLUMN if columns == 1 else PAGE, 1.9, least=1.3, sharey=shared)
    looks = canvas.looks(hue, list(split(rows, hue)))
    lines = [name for name in looks if name not in flat]
    # Series stand slightly apart, so that no interval hides another.
    places = np.unique(rows.loc[~_in_series(rows, hue, flat), x])
    step = min(0.05 * np.ptp(places) / canvas.panel_width, 0.6 * np.diff(places).min() / len(lines))
    if points or "x" in log or rows["low"].isna().all():
        step = 0

    keys = {}
    for ax, (_, part) in zip(axes, parts, strict=True):
        for name, line in split(part.sort_values(x, kind="stable"), hue).items():
            look = looks[name]
            if name in flat:
                value, low, high = line[ESTIMATE].iloc[0]
                ax.axhspan(low, high, color=look["color"], alpha=0.1, linewidth=0)
                keys[name] = ax.axhline(value, **look | {"marker": ""})
                continue
            if name in points:
                look = look | _RING | {"markersize": 4 + 2.5 * points.index(name)}
            elif points:
                look = look | {"marker": ""}
            across = line[x] + step * (lines.index(name) - (len(lines) - 1) / 2)
            values = line["value"].where(line["value"] > 0) if "y" in log else line["value"]
            ax.vlines(across, line["low"], line["high"], color=look["color"], linewidth=0.7, alpha=0.6)
            (keys[name],) = ax.plot(across, values, **look)
        if pd.api.types.is_integer_dtype(rows[x]):
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=7, min_n_ticks=1))
        ax.set_xlabel(_wrapped(canvas.text(x), canvas))
        ax.grid(True)
    return {name: keys[name] for name in looks} if hue else {}


def _draw_dots(
    canvas: Canvas,
    rows: pd.DataFrame,
    parts: Sequence[tuple[str, pd.DataFrame]],
    along: str,
    hue: str | None,
    shared: bool,
    horizontal: bool,
    bars: bool,
) -> dict[Any, Any]:
    """A dot or bar for each name `along` an axis, with its series side by side. Returns the legend's handles."""
    names = list(split(rows, along))
    coloured_by = hue
    if hue is None and is_method(along, names):
        coloured_by = along
    looks = canvas.looks(coloured_by, list(split(rows, coloured_by)))
    beside = [] if coloured_by in (None, along) else list(looks)
    fills = {name: _fill(look, beside.index(name) if beside else 0) for name, look in looks.items()}
    if horizontal:
        width = COLUMN if len(parts) == 1 else PAGE
        height = 0.3 + len(names) * (0.13 + 0.075 * max(1, len(beside)))
        axes = canvas.grid(len(parts), min(4, len(parts)), width, height, least=1.5, sharey=True, sharex=shared)
    else:
        width = COLUMN if len(parts) == 1 and len(rows) <= 16 else PAGE
        axes = canvas.grid(len(parts), min(3, len(parts)), width, 1.9, least=1.5, sharey=shared)

    for ax, (_, part) in zip(axes, parts, strict=True):
        for series, line in split(part, coloured_by).items():
            aside = 0.75 * ((beside.index(series) + 0.5) / len(beside) - 0.5) if beside else 0
            for name, cell in split(line, along).items():
                at = names.index(name) + aside
                if bars:
                    draw = ax.barh if horizontal else ax.bar
                    draw(at, cell["value"].iloc[0], 0.75 / max(1, len(beside)), **fills[series])
                _draw_dot(ax, at, cell, _WHISKER if bars else looks[series] | _DOT, horizontal)
        if horizontal:
            name_rows(canvas, ax, along, names)
            ax.set_ylim(len(names) - 0.5, -0.5)
            ax.tick_params(axis="x", labelbottom=True)
        else:
            name_columns(canvas, ax, along, names)
            ax.set(xlim=(-0.5, len(names) - 0.5), xlabel=canvas.text(along))
        of_names = ax.yaxis if horizontal else ax.xaxis
        of_names.set_ticks(np.arange(len(names) - 1) + 0.5, minor=True)
        of_names.set_tick_params(which="both", length=0)
        of_names.grid(which="minor")
        ax.grid(axis="x" if horizontal else "y")
    if horizontal and not isinstance(names[0], str):
        axes[0].set_ylabel(canvas.text(along))
    return {name: Patch(**fills[name]) if bars else Line2D([], [], **looks[name] | _DOT) for name in beside}


def _fill(look: Mapping[str, Any], place: int) -> dict[str, Any]:
    """Paler than the series' colour, so that a black whisker shows on it."""
    pale = 0.5 + 0.5 * np.array(to_rgb(look["color"]))
    hatch = _HATCHES[place % len(_HATCHES)]
    return {"facecolor": tuple(pale), "edgecolor": look["color"], "linewidth": 0.6, "hatch": hatch}


def _draw_dot(ax: Axes, at: float, cell: pd.DataFrame, look: Mapping[str, Any], horizontal: bool) -> None:
    value, low, high = cell[ESTIMATE].iloc[0]
    if horizontal and np.isnan(value):
        ax.text(0.02, at, "undefined", transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    elif np.isnan(value):
        ax.text(at, 0.02, "undefined", transform=ax.get_xaxis_transform(), ha="center", rotation=90, fontsize="small")
    elif horizontal:
        ax.hlines(at, low, high, color=look["color"], linewidth=1)
        ax.plot(value, at, **look)
    else:
        ax.vlines(at, low, high, color=look["color"], linewidth=1)
        ax.plot(at, value, **look)


def _default_axis(table: pd.DataFrame, hue: str | None, taken: Collection[str]) -> str:
    """The series, or else what the study compares."""
    compared = [column for column in ("defence", "protocol", "detector") if column in table and column not in taken]
    return hue or max(compared, key=lambda column: table[column].nunique(), default="metric")


def _series_named(rows: pd.DataFrame, hue: str | None, names: Names) -> list[str]:
    if names and not hue:
        raise InputError("`points` and `flat` name series, so they need a `hue`.")
    known = split(rows, hue)
    if names and not any(name in known for name in listed(names)):
        raise unknown(str(hue), listed(names)[0], known)
    return listed(names)


def _in_series(rows: pd.DataFrame, hue: str | None, names: Collection[str]) -> pd.Series:
    return rows[hue].isin(names) if hue else pd.Series(False, index=rows.index)


def _marks(mark: float | Mapping[str, float] | None, metrics: Mapping[str, Metric]) -> dict[str, float]:
    """Where each metric's line stands on its axis."""
    if mark is None:
        return {}
    values = mark if isinstance(mark, Mapping) else dict.fromkeys(metrics, mark)
    for name in values:
        if name not in metrics:
            raise unknown("metric", name, metrics)
    return {name: metrics[name].scale * value for name, value in values.items()}


def _values_label(canvas: Canvas, metrics: Sequence[Metric]) -> str:
    if len(metrics) == 1:
        return axis_label(canvas, metrics[0])
    return canvas.text("%" if metrics[0].unit == "share" else metrics[0].unit)


@styled
def scatter(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    hue: str | None = None,
    col: Names = None,
    along: str | None = None,
    mark: str | None = None,
    log: str = "",
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """One metric against another, with the 95% intervals of both. Or one column of any table against another.

    Args:
        table: A study's table or a summary. In any other table, columns named as `x` or `y` with `_low` and `_high`
            give that axis its bars.
        x: The metric or column along the horizontal axis.
        y: The metric or column along the vertical axis.
        hue: The setting that names the series.
        col: The setting that names the panels, or several.
        along: A setting, such as the budget, in whose order the points of a series are joined and labelled.
        mark: A third metric, such as "utility reference", to draw as a level line.
        log: The axes to make logarithmic: "x", "y" or "xy".
        title: The figure's title.
    """
    canvas = Canvas(ax, size, palette, labels)
    placed = [column for column in dict.fromkeys([hue, *listed(col), along]) if column]
    if x in table and y in table:
        check_columns(table, *placed, *listed(mark))
        rows = pairs = table.reset_index(drop=True)
        names = {"xlabel": canvas.text(x), "ylabel": canvas.text(y)}
    else:
        if not is_summary(table) and DECLARED not in table:
            check_columns(table, x, y)
        rows, metrics = estimates(table, [x, y, *listed(mark)], placed)
        pairs = _side_by_side(scaled(rows, metrics), placed, x, y)
        names = {"xlabel": axis_label(canvas, metrics[x]), "ylabel": axis_label(canvas, metrics[y])}

    parts = panels(canvas, pairs, listed(col))
    looks = canvas.looks(hue, list(split(pairs, hue)))
    columns = min(3, len(parts))
    width = PAGE if columns > 1 else COLUMN + 0.15 * min(8, len(looks) - 1)
    axes = canvas.grid(len(parts), columns, width, 2.2 + 0.08 * len(looks) / columns, least=1.8)
    for panel, (heading, part) in zip(axes, parts, strict=True):
        _draw_pairs(canvas, panel, part, x, y, hue, along, looks)
        if mark in part:
            for value in part[mark].dropna().unique():
                panel.axhline(value, **_MARK)
        panel.set(title=_wrapped(heading, canvas), **names)
        _set_log(panel, log)

    keys = {name: Line2D([], [], **(look | _RING), markersize=4.5) for name, look in looks.items() if hue}
    if mark:
        keys[mark] = Line2D([], [], **_MARK)
    if along:
        keys[f"beside a point: {canvas.text(along)}"] = Line2D([], [], linestyle="none")
    canvas.keep(rows)
    return canvas.finish(keys, title, hue)


def _side_by_side(rows: pd.DataFrame, placed: list[str], x: str, y: str) -> pd.DataFrame:
    """A row for each point, with each metric in a column, and its interval in `<metric>_low` and `<metric>_high`."""
    rows = rows.dropna(subset="value")
    check_apart(rows, placed)
    cells = rows.groupby(placed, sort=False, dropna=False, observed=True) if placed else [((), rows)]
    points = []
    for values, cell in cells:
        point = dict(zip(placed, values, strict=True))
        for name, value, low, high in cell[["metric", *ESTIMATE]].itertuples(index=False):
            point.update({name: value, f"{name}_low": low, f"{name}_high": high})
        if x in point and y in point:
            points.append(point)
    if not points:
        raise InputError(f"There is nothing to draw: no setting has both {x} and {y}.")
    return pd.DataFrame(points)


def _draw_pairs(
    canvas: Canvas,
    ax: Axes,
    pairs: pd.DataFrame,
    x: str,
    y: str,
    hue: str | None,
    along: str | None,
    looks: Mapping[Any, dict[str, Any]],
) -> None:
    series = split(pairs.sort_values(along) if along else pairs, hue)
    rings = _ring_sizes(pairs, x, y, hue)
    for name, rows in series.items():
        colour = looks[name]["color"]
        if f"{x}_low" in rows:
            ax.hlines(rows[y], rows[f"{x}_low"], rows[f"{x}_high"], color=colour, linewidth=0.7, alpha=0.6)
        if f"{y}_low" in rows:
            ax.vlines(rows[x], rows[f"{y}_low"], rows[f"{y}_high"], color=colour, linewidth=0.7, alpha=0.6)
        ax.plot(rows[x], rows[y], **(looks[name] | _RING), markersize=rings[name])
        if along and len(rows) > 1:
            ax.plot(rows[x], rows[y], **(looks[name] | _JOIN))
            for value, *place in rows[[along, x, y]].itertuples(index=False):
                beside: dict[str, Any] = {"xytext": (3, -8), "textcoords": "offset points", "fontsize": "x-small"}
                ax.annotate(canvas.text(value, along), place, **beside)
    for column, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        if pd.api.types.is_integer_dtype(pairs[column]):
            axis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(True)


def _ring_sizes(pairs: pd.DataFrame, x: str, y: str, hue: str | None) -> dict[Any, float]:
    """A size for each series' hollow markers. A series that meets earlier ones is drawn larger, around them."""
    squares = pairs[[x, y]].apply(_squares)
    largest: dict[Any, float] = {}
    sizes = {}
    for name, rows in split(pairs, hue).items():
        taken = list(squares.loc[rows.index].itertuples(index=False))
        sizes[name] = 2.5 + max(largest.get(square, 2) for square in taken)
        largest.update(dict.fromkeys(taken, sizes[name]))
    return sizes


def _squares(column: pd.Series) -> pd.Series:
    """Along an axis of numbers, which of about 40 stretches each value lies in."""
    return (40 * column / (column.max() - column.min())).round() if is_scale(column) else column


def _set_log(ax: Axes, log: str) -> None:
    if log not in ("", "x", "y", "xy"):
        raise InputError(f'`log` is "x", "y" or "xy", not {log!r}.')
    for side in log:
        ax.set(**{f"{side}scale": "log"})
        axis = ax.xaxis if side == "x" else ax.yaxis
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def _wrapped(text: str, canvas: Canvas) -> str:
    """Wrapped to a panel's width."""
    return textwrap.fill(text, max(20, int(18 * canvas.panel_width)))
