"""What makes several panels one figure: a letter for each, and each axis label once."""

from collections.abc import Sequence
from string import ascii_lowercase

from matplotlib.axes import Axes


def letter(axes: Sequence[Axes]) -> None:
    if 1 < len(axes) <= len(ascii_lowercase):
        for name, ax in zip(ascii_lowercase, axes, strict=False):
            ax.set_title(f"({name}) {ax.get_title().removeprefix(f'({name})').strip()}".strip())


def share_labels(axes: Sequence[Axes]) -> None:
    """A label that all panels have stays in the middle of the bottom row, or of the left column."""
    places = {ax: ax.get_position(original=True) for ax in axes}
    across = {ax.get_xlabel() for ax in axes}
    if len(across) == 1:
        lowest = min(place.y0 for place in places.values())
        bottom = [ax for ax in axes if places[ax].y0 < lowest + 0.01]
        keeper = bottom[(len(bottom) - 1) // 2]
        for ax in set(axes) - {keeper}:
            ax.set_xlabel("")
        if len(bottom) % 2 == 0:
            keeper.xaxis.label.set_x(1.05)
    named = [ax for ax in axes if ax.get_ylabel()]
    if len({ax.get_ylabel() for ax in named}) == 1:
        leftmost = min(places[ax].x0 for ax in named)
        left = [ax for ax in named if places[ax].x0 < leftmost + 0.01]
        keeper = left[len(left) // 2]
        for ax in set(named) - {keeper}:
            ax.set_ylabel("")
        if len(left) % 2 == 0:
            keeper.yaxis.label.set_y(1.15)
