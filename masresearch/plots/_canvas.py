"""Where a plot goes: a new figure of a given size, or the axes of a figure of one's own."""

import inspect
import io
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import figure
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, is_color_like, to_hex
from matplotlib.lines import Line2D

from .._util.errors import InputError, unknown
from .._util.files import write, write_csv
from ._panels import letter, share_labels
from ._style import add_fonts, already_warned, label, looks

Where = Axes | Sequence[Axes] | np.ndarray | None
Size = str | float | tuple[float, float] | None
Palette = Mapping[Any, Any] | Sequence[Any] | str | None
Labels = Mapping[Any, str] | None

COLUMN = 3.3  # inches
PAGE = 6.8
_FONT = 8  # points
_VENUES = {  # the width in inches, and the font size in points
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
    "hatch.linewidth": 0.5,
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
        A key such as `("coverage", 0.5)` renames a value of one setting.

Returns:
    The figure that was drawn in."""
_P = ParamSpec("_P")
_R = TypeVar("_R", bound=figure.Figure)


class Figure(figure.Figure):
    """Shows itself in a notebook, without pyplot and its list of open figures."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.font_size = matplotlib.rcParams["font.size"]
        self.table: pd.DataFrame | None = None
        """The rows that `plot`, `heatmap`, `scatter` and `isolation` drew in it."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context(_rc(self.font_size)), already_warned():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return render(self, "png", 150)


class _Measures(NamedTuple):
    width: float | None = None
    height: float | None = None
    font: float = _FONT


class Canvas:
    """The four arguments that every plot takes, and the figure and axes that follow from them."""

    def __init__(self, ax: Where, size: Size, palette: Palette, labels: Labels) -> None:
        if ax is not None and size is not None:
            raise InputError("Give `ax` or `size`, not both: axes have the size of their own figure.")
        self._given = _axes(ax)
        self._measures = _measures(size)
        self._palette = palette
        self._labels = {_key(name): text for name, text in (labels or {}).items()}

    def grid(
        self, count: int, columns: int, width: float, height: float | None, *, least: float = 0, **sharing: Any
    ) -> list[Any]:
        """The axes of `count` panels. One that would be narrower than `least` goes to the next row.

        `height` is that of one row, or None for square panels.
        """
        if len(self._given) not in (0, 1, count):
            raise InputError(f"This plot has {count} panels, but `ax` holds {len(self._given)} axes.")
        if self._measures.width and least:
            columns = max(1, min(columns, int(self._measures.width / least)))
        rows = math.ceil(count / columns)
        width = self._measures.width or width
        height = self._measures.height or rows * (height or width / columns) + 0.7
        if self._given:
            self.page: Any = self._given[0].get_figure(root=True)
            axes = self._given if len(self._given) == count else _divided(self._given[0], rows, columns, sharing)
        else:
            self.page = Figure(figsize=(width, height), layout="constrained")
            axes = list(self.page.subplots(rows, columns, squeeze=False, **sharing).flat)
        for spare in axes[count:]:
            spare.remove()
        self.axes = axes[:count]
        self.columns = columns
        return self.axes

    @property
    def panel_width(self) -> float:
        """In inches, before the layout has made room for labels."""
        return self.axes[0].get_position(original=True).width * self.page.get_figwidth()

    def text(self, name: object, column: str | None = None) -> str:
        """A name as the user wants it shown. It may be a value of a `column`."""
        general = self._labels.get(_key(name), label(name))
        return self._labels.get(_key((column, name)), general)

    def entry(self, column: str | None, name: object) -> str:
        """A value as a legend or a panel's title shows it, where a bare number would not say what it counts."""
        text = self.text(name, column)
        if column is None or isinstance(name, str) or text != label(name):
            return text
        return f"{self.text(column)} = {text}"

    def looks(self, column: str | None, names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
        """The colour, marker and dash of each series."""
        found = looks(column, names)
        colours = self.colours({name: look["color"] for name, look in found.items()})
        return {name: look | {"color": colours[name]} for name, look in found.items()}

    def colours(self, defaults: Mapping[Any, Any]) -> dict[Any, Any]:
        """For each name, the palette's colour, or else its default."""
        palette = self._palette
        if isinstance(palette, str):
            shades = self.shades(palette)
            is_list = shades.N <= 20
            palette = list(shades(np.arange(shades.N) if is_list else np.linspace(0.1, 0.9, len(defaults))))
        if palette is not None and not isinstance(palette, Mapping):
            if len(palette) < len(defaults):
                raise InputError(f"The palette has {len(palette)} colours, and there are {len(defaults)} series.")
            palette = dict(zip(defaults, palette, strict=False))
        own = {label(name): _colour(colour) for name, colour in (palette or {}).items()}
        return {name: own.get(label(name), default) for name, default in defaults.items()}

    def shades(self, default: str) -> Colormap:
        """The colour map for shaded cells. A palette by series does not change it, so all plots can be given one."""
        palette = default if self._palette is None or isinstance(self._palette, Mapping) else self._palette
        if not isinstance(palette, str):
            if len(palette) < 2:
                raise InputError("Shaded cells need a palette of at least two colours.")
            return LinearSegmentedColormap.from_list("own", [_colour(colour) for colour in palette])
        if palette not in matplotlib.colormaps:
            raise InputError(f"{palette!r} is not one of matplotlib's colour maps, such as 'viridis' or 'tab10'.")
        return matplotlib.colormaps[palette]

    def keep(self, rows: pd.DataFrame) -> None:
        """Add the rows that were drawn to the figure's table."""
        if isinstance(self.page, Figure):
            earlier = [] if self.page.table is None else [self.page.table]
            self.page.table = pd.concat([*earlier, rows], ignore_index=True)

    def finish(self, keys: Mapping[Any, Any], title: str = "", hue: str | None = None) -> Figure:
        """Add the title, and a legend of `keys`: a handle for each name."""
        names = [self.entry(hue, name) for name in keys]
        handles = list(keys.values())
        if self._given:
            self._finish_in_place(handles, names, title)
            return self.page
        if self.axes[0].axison:
            letter(self.axes)
            share_labels(self.axes)
        if names:
            _legend_below(self.page, handles, names)
        if title:
            self.page.suptitle(textwrap.fill(self.text(title), int(_room(self.page) * 15)))
        return self.page

    def _finish_in_place(self, handles: list[Any], names: list[str], title: str) -> None:
        """The title and legend stay with the given axes, since the rest of the figure is the user's."""
        ax = self.axes[0]
        if title:
            ax.set_title(f"{self.text(title)}\n{ax.get_title()}".strip())
        if not names:
            return
        if not ax.axison:  # a drawn graph
            columns = _legend_columns(names, self.panel_width * self.columns)
            legend = self.axes[-1].legend(handles, names, loc="upper right", bbox_to_anchor=(1, 0), ncols=columns)
            legend.set_in_layout(len(self.axes) == 1)
        elif ax.get_title():
            ax.legend(handles, names)
        else:
            columns = _legend_columns(names, self.panel_width)
            ax.legend(handles, names, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, borderaxespad=0.1)


def styled(draw: Callable[_P, _R]) -> Callable[_P, _R]:
    """Draws in our style, or in that of the figure that `ax` is from. It adds the shared arguments to the docstring."""

    @wraps(draw)
    def inside(*args: _P.args, **options: _P.kwargs) -> _R:
        rc = _rc(_measures(options.get("size")).font)
        given = _axes(options.get("ax"))
        if given:
            page = given[0].get_figure(root=True)
            rc = _rc(page.font_size) if isinstance(page, Figure) else _RC
        with matplotlib.rc_context(rc):
            drawn = draw(*args, **options)
            add_fonts(drawn)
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


def combine(page: figure.Figure) -> figure.Figure:
    """Finish a figure of several panels: letter them (a), (b), …, and keep one legend and each shared axis label once.

    Args:
        page: A figure from `subplots`, with all its panels drawn. Their legends stay apart if one would mislead,
            because a name has two looks, or a look two names.

    Returns:
        The figure.
    """
    axes = [ax for ax in page.axes if ax.get_label() != "<colorbar>"]
    if not axes:
        raise InputError("The figure has no panels.")
    legends = [legend for legend in (ax.get_legend() for ax in axes) if legend]
    entries: list[tuple[str, Any]] = []
    for legend in legends:
        entries += zip([text.get_text() for text in legend.texts], legend.legend_handles, strict=True)
    keys = dict(entries)
    pairs = {(name, _look_of(handle)) for name, handle in entries}
    with matplotlib.rc_context(_rc(page.font_size) if isinstance(page, Figure) else _RC):
        letter(axes)
        share_labels(axes)
        if keys and len(pairs) == len(keys) == len({look for _, look in pairs}):
            for legend in legends:
                legend.remove()
            _legend_below(page, list(keys.values()), list(keys))
        add_fonts(page)
    return page


def _look_of(handle: Any) -> tuple[str, object]:
    if isinstance(handle, Line2D):
        return to_hex(handle.get_color()), handle.get_marker()
    return to_hex(handle.get_facecolor()), handle.get_hatch()


def _legend_below(page: figure.Figure, handles: list[Any], names: list[str]) -> None:
    page.legend(handles, names, loc="outside lower center", ncols=_legend_columns(names, _room(page)))


def _room(page: figure.Figure) -> float:
    """Its width in inches, as far as text is concerned."""
    return page.get_figwidth() * _FONT / getattr(page, "font_size", _FONT)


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
    return _measures(size).width or PAGE


def _rc(font: float) -> Any:
    large = dict.fromkeys(["font.size", "axes.titlesize", "figure.titlesize", "figure.labelsize"], font)
    small = dict.fromkeys(["legend.fontsize", "xtick.labelsize", "ytick.labelsize"], font - 1)
    return _RC | large | small


def _measures(size: Any) -> _Measures:
    if size is None:
        return _Measures()
    if isinstance(size, str):
        if size.lower() not in _VENUES:
            raise unknown("size", size, _VENUES)
        width, font = _VENUES[size.lower()]
        return _Measures(width, font=font)
    inches = list(size) if isinstance(size, tuple | list) else [size]
    if len(inches) not in (1, 2) or not all(isinstance(side, Real) and 0.5 <= float(side) <= 100 for side in inches):
        raise InputError(f"size is a venue, a width, or a width and a height, from 0.5 to 100 inches; not {size!r}.")
    return _Measures(*inches)


def _key(name: object) -> object:
    """A name as `labels` is searched for it, so that "sac" and "SAC", or 1 and 1.0, are the same."""
    return tuple(map(label, name)) if isinstance(name, tuple) else label(name)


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
    """As few rows as fit in `width` inches, evenly filled."""
    entry_width = 0.5 + 0.055 * max(map(len, names))
    most = max(1, int(width / entry_width))
    rows = math.ceil(len(names) / most)
    return math.ceil(len(names) / rows)
