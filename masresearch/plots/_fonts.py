"""Fonts for the letters that matplotlib's own lack, such as Chinese ones."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import FigureBase
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def cover(page: FigureBase) -> None:
    """Give each text the installed fonts that it needs. Warn once of letters that none has."""
    lacking: set[str] = set()
    for text in page.findobj(Text):
        if text.get_text().isascii():
            continue
        families = list(text.get_fontfamily())
        letters = {letter for letter in text.get_text() if letter.isprintable()}
        for family in list(families):
            own = font_manager.findfont(font_manager.FontProperties(family=[family]))
            letters -= _held(font_manager.get_font(own), letters)
        for path in _installed() if letters else ():
            if letters and (held := _held(font_manager.get_font(path), letters)):
                families.append(_family(path))
                letters -= held
        text.set_fontfamily(families)
        lacking |= letters
    if lacking:
        warnings.warn(
            f"No installed font has {' '.join(sorted(lacking)[:5])}, so the figure shows boxes for them. For Chinese, "
            "Japanese and Korean, install Noto Sans CJK (fonts-noto-cjk on Debian and Ubuntu), and start Python again.",
            stacklevel=3,
        )


@contextmanager
def already_warned() -> Iterator[None]:
    """matplotlib would warn again, for each letter."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _held(font: FT2Font, letters: set[str]) -> set[str]:
    return {letter for letter in letters if font.get_char_index(ord(letter))}


@cache
def _installed() -> list[str]:
    """Read from the system, as matplotlib's cached list misses a font that was installed later."""
    usable = []
    for path in font_manager.findSystemFonts():
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        # Last Resort has a box for every letter.
        if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
            usable.append((font.style_name != "Regular", "Sans" not in font.family_name, path))
    return [path for *_, path in sorted(usable)]


@cache
def _family(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return font_manager.get_font(path).family_name
