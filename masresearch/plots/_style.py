"""Names, colours and fonts. Series differ in marker and dash as well as colour, so that grey print loses nothing."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import FigureBase
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_LABELS = {
    "sac": "SAC",
    "cp_wbft": "CP-WBFT",
    "cp_wbft_probe": "CP-WBFT (probe)",
    "w_msr": "W-MSR",
    "mas_guard": "MAS-Guard",
}
# Other names for one thing. They share its look, but are shown as they were given.
_SAME = {
    "none": "no defence",
    "no guard": "no defence",
    "pipeline": "full pipeline",
    "sentries": "sentries only",
    "committee": "committee on every message",
    "random": "random selection",
}
_LONG = (0, (5, 1))
_DOTTED = (0, (1, 2))
_MIXED = (0, (3, 1, 1, 1, 1, 1))
# No colour stands twice in this file. The protocols have Okabe and Ito's.
_FIXED: dict[str, tuple[str, str, Any]] = {
    "SAC": ("#0072B2", "o", "-"),
    "CP-WBFT": ("#D55E00", "s", "--"),
    "CP-WBFT (probe)": ("#7F3300", "p", _MIXED),
    "majority": ("#009E73", "^", "-."),
    "debate": ("#E69F00", "D", ":"),
    "W-MSR": ("#CC79A7", "v", _LONG),
    "solo": ("#56B4E9", "P", _DOTTED),
    "no attack": ("#999999", "h", ":"),
    "no defence": ("#000000", "X", "--"),
    "reference alone": ("#B8A000", "*", _DOTTED),
    "full pipeline": ("#6A3D9A", "o", "-"),
    "plurality": ("#D98CB3", "v", _DOTTED),
    "dissent": ("#4E79A7", "^", ":"),
    "one auditor": ("#2E9E6B", "D", "-."),
    "sentries only": ("#1FA8A0", "^", "-."),
    "committee on every message": ("#A6611A", "s", _LONG),
    "random selection": ("#E7638E", "v", _MIXED),
    "sentry": ("#117733", "D", "-."),
    "control": ("#EE8866", "<", _LONG),
    "MAS-Guard": ("#332288", "o", "-"),
    "A-Guard": ("#3F9BE0", "p", "--"),
    "Sandwich": ("#C9A227", "s", ":"),
    "Delimiter": ("#808000", "D", _DOTTED),
    "ToolSafe-style": ("#CC3311", "^", "-."),
    "AgentDoG-style": ("#228833", "v", _LONG),
    "AgentDoG-1.5-style": ("#66BB55", "<", _MIXED),
    "ACI-Sentinel-style": ("#AA3377", ">", "--"),
    "LlamaFirewall-style": ("#EE7733", "P", ":"),
    "FIDES-style": ("#0099BB", "*", "-."),
}
# For a protocol or defence of one's own.
_SPARE = ("#882255", "#44AA99", "#999933", "#CC6677", "#4B5FD6", "#B85CD6", "#5C7A29", "#F08C3A", "#00626B", "#8C564B")
# For series that are neither, such as splits.
_PLAIN = ("#22304A", "#B5835A", "#7F9CB8", "#6F7F5E", "#8E6C88", "#C4B08B", "#4F7F7F", "#5A4636")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "p", "<", ">", "h")
_DASHES = ("-", "--", "-.", ":", _LONG, _MIXED, _DOTTED)

# Drawn graphs, and lines to read against.
RIGHT = "#BFE3C6"
LIE = "#C1121F"
ATTACKER = "#2B2B2B"
FIRST = "#3D5A80"
SECOND = "#F2CC8F"
GUIDE = "#555555"


def label(name: object) -> str:
    """A name as it is shown: "SAC" for `sac`. Tables keep the name."""
    if isinstance(name, float):
        return f"{name:.10g}"
    return _LABELS.get(str(name), str(name))


def is_method(column: str | None, names: Sequence[Any]) -> bool:
    """Whether the column's values are protocols or defences."""
    return column in ("protocol", "defence") or all(label(name) in _FIXED for name in names)


def looks(column: str | None, names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """The colour, marker and dash of each of a column's values. A protocol's or a defence's follow from its name."""
    if not is_method(column, names):
        return {name: _look(*_pick(_PLAIN, at)) for at, name in enumerate(names)}
    found: dict[Any, tuple[str, str, Any]] = {}
    for name in sorted(
        names,
        key=lambda name: (_SAME.get(label(name), label(name)) not in _FIXED, label(name) not in _FIXED, label(name)),
    ):
        key = _SAME.get(label(name), label(name))
        at = zlib.crc32(key.encode(errors="replace"))
        look = _FIXED.get(key) or _pick(_SPARE, at)
        # Two series of one figure must be told apart, even if one of them then looks otherwise elsewhere.
        for step in range(1, len(_SPARE) * len(_MARKERS)):
            if look[:2] not in [taken[:2] for taken in found.values()] and (key in _FIXED or _is_new(look, found)):
                break
            look = _pick(_SPARE, at + step)
        found[name] = look
    return {name: _look(*found[name]) for name in names}


def _is_new(look: tuple[str, str, Any], found: dict[Any, tuple[str, str, Any]]) -> bool:
    """In grey print only the marker is left, so it is not used twice while another is free."""
    markers = {marker for _, marker, _ in found.values()}
    return look[1] not in markers or markers >= set(_MARKERS)


def _pick(colours: Sequence[str], at: int) -> tuple[str, str, Any]:
    return colours[at % len(colours)], _MARKERS[at % len(_MARKERS)], _DASHES[at % len(_DASHES)]


def _look(colour: str, marker: str, dash: Any) -> dict[str, Any]:
    return {"color": colour, "marker": marker, "linestyle": dash}


def add_fonts(page: FigureBase) -> None:
    """Give each text the installed fonts that it needs, such as a Chinese one. Warn once of letters that none has."""
    lacking: set[str] = set()
    for text in page.findobj(Text):
        if text.get_text().isascii():
            continue
        families = list(text.get_fontfamily())
        letters = {letter for letter in text.get_text() if letter.isprintable()}
        for family in families:
            letters -= _held(font_manager.findfont(font_manager.FontProperties(family=[family])), letters)
        if not letters:
            continue
        for path in _installed():
            held = _held(path, letters)
            if held:
                families.append(_family(path))
                letters -= held
            if not letters:
                break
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


def _held(path: str, letters: set[str]) -> set[str]:
    """Those of the letters that a font has."""
    font = font_manager.get_font(path)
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
