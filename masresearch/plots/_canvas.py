"""Where a plot goes: a new figure of a given size, or the axes of a figure of one's own."""

import inspect
import io
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import figure
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like

from .._util.errors import InputError, unknown
from .._util.files import write, write_csv
from ._fonts import already_warned, cover
from ._style import label, looks

Where = Axes | Sequence[Axes] | np.ndarray | None
Size = str | float | tuple[float, float] | None
Palette = Mapping[Any, Any] | Sequence[Any] | str | None
Labels = Mapping[Any, str] | None

COLUMN, PAGE, _FONT = 3.3, 6.8, 8  # inches, and points
_PRESETS = {  # the width in inches, and the font size in points
    "neurips": (5.5, 8),
    "neurips-half": (2.65, 8),
    "icml": (3.25, 8),
    "icml-wide": (6.75, 8),
    "acl": (3.03, 9),
    "acl-wide": (6.3, 9),
    "ieee": (3.5, 8),
    "ieee-wide": (7.16, 8),
}
_TEXT: Any = {
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,  # a $ in a label is a dollar
}
_RC: Any = _TEXT | {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E3E3E3",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
}
_SHARED = """\
    ax: The matplotlib axes to draw in, or one for each panel. One that is given for several panels is divided.
    size: A width in inches, a width and a height, or a venue's column and font size: "neurips", "neurips-half",
        "icml", "acl", "ieee", or one of the last three with "-wide".
    palette: Colours, as a dictionary by series, a list, or the name of a matplotlib colour map. Where cells are
        shaded, it is the name of a colour map, or the colours to blend.
    labels: What to show in place of a name, a column, an axis label or a legend's entry, such as `{"sac": "Ours"}`.

Returns:
    The figure that was drawn in."""
_P = ParamSpec("_P")
_R = TypeVar("_R", bound=figure.Figure)


class Figure(figure.Figure):
    """Shows itself in a notebook, without pyplot and its list of open figures."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.font_size = matplotlib.rcParams["font.size"]

    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context(_rc(self.font_size)), already_warned():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return render(self, "png", 150)


class Canvas:
    """The four arguments that every plot takes."""

    def __init__(self, ax: Where, size: Size, palette: Palette, labels: Labels) -> None:
        if ax is not None and size is not None:
            raise InputError("Give `ax` or `size`, not both: axes have the size of their own figure.")
        self._given = _axes(ax)
        self._palette = palette
        self._width, self._height, _ = _measures(size)
        self._labels = {label(name): text for name, text in (labels or {}).items()}

    def grid(
        self, count: int, columns: int, width: float, height: float | None, *, least: float = 0, **sharing: Any
    ) -> Any:
        """The axes of `count` panels. One that would be narrower than `least` goes to the next row.

        `height` is that of one row, or None for square panels.
        """
        if len(self._given) not in (0, 1, count):
            raise InputError(f"This plot has {count} panels, but `ax` holds {len(self._given)} axes.")
        if self._width and least:
            columns = max(1, min(columns, int(self._width / least)))
        rows = math.ceil(count / columns)
        width = self._width or width
        height = self._height or rows * (height or width / columns) + 0.7
        if self._given:
            self.page: Any = self._given[0].get_figure(root=True)
            self.axes = self._given if len(self._given) == count else _divided(self._given[0], rows, columns, sharing)
        else:
            self.page = Figure(figsize=(width, height), layout="constrained")
            self.axes = list(self.page.subplots(rows, columns, squeeze=False, **sharing).flat)
        for spare in self.axes[count:]:
            spare.remove()
        self.axes = self.axes[:count]
        self.columns = columns
        return self.axes

    @property
    def panel_width(self) -> float:
        """In inches, before the layout has made room for labels."""
        return self.axes[0].get_position(original=True).width * self.page.get_figwidth()

    def text(self, name: object) -> str:
        return self._labels.get(label(name), label(name))

    def looks(self, column: str | None, names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
        found = looks(column, names)
        return {name: found[name] | {"color": colour} for name, colour in self.colours(found).items()}

    def colours(self, defaults: Mapping[Any, Any]) -> dict[Any, Any]:
        """The palette's colour for each name. A default is a colour, or a look that holds one."""
        palette = self._palette
        if isinstance(palette, str):
            shades = self.shades(palette)
            palette = list(shades(range(shades.N) if shades.N <= 20 else np.linspace(0.1, 0.9, len(defaults))))
        if palette is not None and not isinstance(palette, Mapping):
            if len(palette) < len(defaults):
                raise InputError(f"The palette has {len(palette)} colours, and there are {len(defaults)} series.")
            palette = dict(zip(defaults, palette, strict=False))
        own = {label(name): _colour(colour) for name, colour in (palette or {}).items()}
        return {
            name: own.get(label(name), default["color"] if isinstance(default, dict) else default)
            for name, default in defaults.items()
        }

    def shades(self, default: str) -> Any:
        """The colour map for shaded cells. A palette by series, which a paper shares among its plots, leaves it."""
        palette = default if self._palette is None or isinstance(self._palette, Mapping) else self._palette
        if not isinstance(palette, str):
            if len(palette) < 2:
                raise InputError("Shaded cells need a palette of at least two colours.")
            return matplotlib.colors.LinearSegmentedColormap.from_list("own", [*map(_colour, palette)])
        if palette not in matplotlib.colormaps:
            raise InputError(f"{palette!r} is not one of matplotlib's colour maps, such as 'viridis' or 'tab10'.")
        return matplotlib.colormaps[palette]

    def finish(self, keys: Mapping[Any, Any], title: str = "", hue: str | None = None) -> Figure:
        """Add the title, and a legend of `keys`: a handle for each name."""
        names = [self.entry(hue, name) for name in keys]
        if self._given:
            self._in_place(list(keys.values()), names, title)
            return self.page
        width = self.page.get_figwidth() * _FONT / self.page.font_size
        if names:
            columns = _legend_columns(names, width)
            self.page.legend(list(keys.values()), names, loc="outside lower center", ncols=columns)
        if title:
            self.page.suptitle(textwrap.fill(self.text(title), int(width * 15)))
        return self.page

    def entry(self, column: str | None, name: object) -> str:
        """A bare number would not say what it counts."""
        if column is None or isinstance(name, str) or label(name) in self._labels:
            return self.text(name)
        return f"{self.text(column)} = {self.text(name)}"

    def _in_place(self, handles: list[Any], names: list[str], title: str) -> None:
        """The rest of the figure is not ours."""
        ax = self.axes[0]
        if title:
            ax.set_title(f"{self.text(title)}\n{ax.get_title()}".strip())
        if names and ax.axison and ax.get_title():
            ax.legend(handles, names)
        elif names and ax.axison:
            columns = _legend_columns(names, self.panel_width)
            ax.legend(handles, names, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, borderaxespad=0.1)
        elif names:
            ax = self.axes[-1]
            columns = _legend_columns(names, self.panel_width * self.columns)
            ax.legend(handles, names, loc="upper right", bbox_to_anchor=(1, 0), ncols=columns).set_in_layout(
                len(self.axes) == 1
            )


def styled(draw: Callable[_P, _R]) -> Callable[_P, _R]:
    """Draws in our style, or in that of the figure that `ax` is from. It adds the shared arguments to the docstring."""

    @wraps(draw)
    def inside(*args: _P.args, **options: _P.kwargs) -> _R:
        given: Any = options
        rc = _rc(_measures(given.get("size"))[2])
        for ax in _axes(given.get("ax"))[:1]:
            page = ax.get_figure(root=True)
            rc = _rc(page.font_size) if isinstance(page, Figure) else _RC
        with matplotlib.rc_context(rc):
            drawn = draw(*args, **options)
            cover(drawn)
        return drawn

    inside.__doc__ = draw.__doc__ = f"{inspect.getdoc(draw)}\n{_SHARED}"
    return inside


def subplots(rows: int = 1, columns: int = 1, *, size: Size = None, **options: Any) -> tuple[Figure, Any]:
    """An empty figure in this package's style, whose axes the plots take as `ax`.

    Args:
        rows: The number of rows of panels.
        columns: The number of panels in a row.
        size: A width in inches, a width and a height, or a venue, such as "neurips" or "icml-wide".
        options: Passed to matplotlib's `subplots`, such as `sharey=True`.

    Returns:
        The figure, and its axes: one, or an array of them.
    """
    width, height, font = _measures(size)
    with matplotlib.rc_context(_rc(font)):
        page = Figure(figsize=(width or PAGE, height or 2.3 * rows), layout="constrained")
        return page, page.subplots(rows, columns, **options)


def save(page: figure.Figure, table: pd.DataFrame, stem: str | Path) -> None:
    """Write a figure as PDF and PNG, and the table behind it as CSV.

    Args:
        page: The figure.
        table: The numbers that it shows.
        stem: The path of the three files, without an ending.
    """
    for kind in ("pdf", "png"):
        write(Path(f"{stem}.{kind}"), render(page, kind, 200))
    write_csv(Path(f"{stem}.csv"), table)


def render(page: figure.Figure, kind: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_TEXT), already_warned():
        page.savefig(buffer, format=kind, dpi=dpi, metadata={"CreationDate": None} if kind == "pdf" else None)
    return buffer.getvalue()


def width_of(size: str | float) -> float:
    return _measures(size)[0] or PAGE


def _rc(font: float) -> Any:
    sizes = dict.fromkeys(["font.size", "axes.titlesize", "figure.titlesize", "figure.labelsize"], font)
    return _RC | sizes | dict.fromkeys(["legend.fontsize", "xtick.labelsize", "ytick.labelsize"], font - 1)


def _measures(size: Any) -> tuple[float | None, float | None, float]:
    """The width, the height and the font size."""
    if size is None:
        return None, None, _FONT
    if isinstance(size, str):
        if size.lower() not in _PRESETS:
            raise unknown("size", size, _PRESETS)
        width, font = _PRESETS[size.lower()]
        return width, None, font
    inches = list(size) if isinstance(size, tuple | list) else [size]
    if len(inches) not in (1, 2) or not all(isinstance(side, Real) and 0.5 <= float(side) <= 100 for side in inches):
        raise InputError(f"size is a venue, a width, or a width and a height, from 0.5 to 100 inches; not {size!r}.")
    return inches[0], inches[1] if len(inches) == 2 else None, _FONT


def _axes(ax: Any) -> list[Axes]:
    found = [] if ax is None else list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(each, Axes) for each in found):
        raise InputError(f"`ax` takes matplotlib axes, as from plots.subplots(), not {type(ax).__name__}.")
    return found


def _divided(ax: Any, rows: int, columns: int, sharing: Mapping[str, Any]) -> list[Axes]:
    if ax.get_subplotspec() is None:
        raise InputError("This plot has several panels. Give `ax` one for each, or axes from `subplots`.")
    panels = ax.get_subplotspec().subgridspec(rows, columns).subplots(squeeze=False, **sharing)
    ax.remove()
    return list(panels.flat)


def _colour(colour: Any) -> Any:
    if not is_color_like(colour):
        raise InputError(f"The palette's {colour!r} is not a colour. Write one as 'navy' or '#0072B2'.")
    return colour


def _legend_columns(names: Sequence[str], width: float) -> int:
    fit = max(1, int(width / (0.5 + 0.055 * max(map(len, names)))))
    return math.ceil(len(names) / math.ceil(len(names) / fit))
