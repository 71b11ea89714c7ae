"""The one style. Series differ in marker and dash as well as colour, so that grey print loses nothing."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib
import pandas as pd
from matplotlib import figure
from matplotlib.axes import Axes

from .._util.files import write, write_csv

COLUMN, PAGE = 3.3, 6.8  # inches
# Okabe and Ito's colours.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
_COLOURS = (BLUE, RED, GREEN, "#000000", ORANGE, PINK, SKY, "#777777")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 2)))
_RC: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 8.5,
    "figure.labelsize": 8,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E3E3E3",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,  # a $ in a label is a dollar
}
_P = ParamSpec("_P")
_R = TypeVar("_R")


def styled(draw: Callable[_P, _R]) -> Callable[_P, _R]:
    @wraps(draw)
    def inside(*args: _P.args, **options: _P.kwargs) -> _R:
        with matplotlib.rc_context(_RC):
            return draw(*args, **options)

    return inside


class Figure(figure.Figure):
    """Shows itself in a notebook, without pyplot and its list of open figures."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", 150)


def grid(count: int, columns: int, width: float, height: float, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """`height` is that of one row of panels."""
    rows = math.ceil(count / columns)
    page = Figure(figsize=(width, rows * height + 0.7), layout="constrained")
    axes = list(page.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return page, axes[:count]


def look(series: int, **changes: Any) -> dict[str, Any]:
    choices: dict[str, Sequence[Any]] = {"color": _COLOURS, "marker": _MARKERS, "linestyle": _DASHES}
    return {key: values[series % len(values)] for key, values in choices.items()} | changes


def legend(page: Figure, handles: Iterable[Any], labels: Iterable[object]) -> None:
    names = [str(label) for label in labels]
    fit = max(1, int(page.get_figwidth() / (0.5 + 0.055 * max(map(len, names)))))
    columns = math.ceil(len(names) / math.ceil(len(names) / fit))
    page.legend(list(handles), names, loc="outside lower center", ncols=columns)


def save(page: figure.Figure, table: pd.DataFrame, stem: str | Path) -> None:
    """Write `stem`.pdf and .png, and the table behind them as .csv."""
    for kind in ("pdf", "png"):
        write(Path(f"{stem}.{kind}"), render(page, kind, 200))
    write_csv(Path(f"{stem}.csv"), table)


@styled
def render(page: figure.Figure, kind: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    page.savefig(buffer, format=kind, dpi=dpi, metadata={"CreationDate": None} if kind == "pdf" else None)
    return buffer.getvalue()
