"""The lines of a PDF's page, in the order in which they were written, with what is raised or struck out in them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from ctypes import c_double, create_string_buffer
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest
from math import atan2, degrees, hypot, inf
from statistics import mode
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from ..raised import DOWN, UP, lowered

_CELL_GAP = 0.9  # times the type's size
_THIN = 2  # points
_BOLD = re.compile(rb"Bold|Black|Demi|Medi(?!um)|(?:CM|SF)(?:SS)?BX")
_MARKER = re.compile(r"\W?|\(?\w{1,2}[.)]")
_SECTION = re.compile(r"[\d.]{,8}")


class Rule(NamedTuple):
    """A thin line that is drawn. Places are in points, and grow to the right and downwards."""

    left: float
    top: float
    right: float
    bottom: float

    def parts(self, first: float, second: float, y: float) -> bool:
        """Whether it stands upright between two points at one height."""
        return self.top < y - 2 < self.bottom and min(first, second) < self.left < max(first, second)


@dataclass(slots=True)
class Glyph:
    text: str
    """With the space before it. Nothing else is left if the glyph is struck out."""
    left: float
    right: float


@dataclass
class Line:
    """Glyphs on one baseline."""

    y: float
    size: float
    glyphs: list[Glyph] = field(default_factory=list)
    bold: bool = False
    starts_note: bool = False

    @property
    def text(self) -> str:
        return lowered(_joined(self)).strip()

    @property
    def left(self) -> float:
        return self.glyphs[0].left

    @property
    def right(self) -> float:
        return self.glyphs[-1].right

    def pieces(self, rules: Sequence[Rule] = ()) -> list["Line"]:
        """Its parts between wide gaps and upright rules, which may be cells. An item's number is no part of its own."""
        upright = [rule for rule in rules if rule.parts(self.left, self.right, self.y)]
        marker = _SECTION if self.bold else _MARKER
        pieces = [replace(self, glyphs=self.glyphs[:1])]
        for before, glyph in pairwise(self.glyphs):
            is_wide = glyph.left - before.right > _CELL_GAP * self.size
            is_apart = is_wide or (upright and any(before.right < rule.left < glyph.left for rule in upright))
            if is_apart and (len(pieces) > 1 or not marker.fullmatch(pieces[0].text)):
                pieces.append(replace(self, glyphs=[]))
            pieces[-1].glyphs.append(glyph)
        return pieces


def read_page(page: Any) -> tuple[list[Line], list[Rule]]:
    """The page is turned so that most of its text is upright."""
    text = page.get_textpage()
    angles = [_angle_and_size(text, at)[0] for at in range(0, text.count_chars(), 20)]
    turn = round(mode(angles or [0]) / 90) * 90 % 360
    if turn != page.get_rotation():  # PDFium sorts a line's glyphs as the page is shown
        page.set_rotation(turn)
        text = page.get_textpage()
    upright = pypdfium2.PdfMatrix().rotate(turn).scale(1, -1)
    paths = page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1)
    drawn = (Rule(*upright.on_rect(*path.get_bounds())) for path in paths)
    rules = [rule for rule in drawn if min(rule.right - rule.left, rule.bottom - rule.top) < _THIN]
    return _lines(list(_runs(text, upright)), rules), rules


def _lines(runs: list[Line], rules: Sequence[Rule]) -> list[Line]:
    marks = list[tuple[Line, bool]]()  # each with whether it follows a digit
    lines = list[Line]()
    for run in runs:
        _strike(run, rules)
    for run, following in zip_longest(runs, runs[1:]):
        line = lines[-1] if lines else None
        if line and _touch(line, run) and _is_above(run, line):
            marks.append((run, line.glyphs[-1].text[-1:].isdigit()))
            run.glyphs[0].text = run.glyphs[0].text.lstrip()
            line.glyphs += _raised(run)
        elif line and abs(run.y - line.y) < 0.4 * line.size and _goes_right(line, run):
            line.glyphs += run.glyphs
            line.bold = line.bold and run.bold
        elif following and _touch(run, following) and _is_above(run, following):
            lines.append(Line(following.y, following.size, _raised(run)))
        else:
            lines.append(run)
    _unmark(marks, lines)
    return [line for line in lines if line.text]


def _joined(line: Line) -> str:
    return "".join(glyph.text for glyph in line.glyphs)


def _touch(first: Line, second: Line) -> bool:
    return abs(second.left - first.right) < 0.7 * max(first.size, second.size)


def _goes_right(first: Line, second: Line) -> bool:
    return second.left > first.glyphs[-1].left - first.size


def _is_above(run: Line, line: Line) -> bool:
    return run.size < 0.95 * line.size and 0.15 < (line.y - run.y) / line.size < 0.7


def _raised(run: Line) -> list[Glyph]:
    return [Glyph(UP, run.left, run.left), *run.glyphs, Glyph(DOWN, run.right, run.right)]


def _strike(run: Line, rules: Sequence[Rule]) -> None:
    for rule in rules:
        if rule.bottom - rule.top < _THIN and 0.15 < (run.y - (rule.top + rule.bottom) / 2) / run.size < 0.5:
            under = [glyph for glyph in run.glyphs if rule.left < (glyph.left + glyph.right) / 2 < rule.right]
            # A rule that goes on beyond the text belongs to a table or a chart.
            if under and max(under[0].left - rule.left, rule.right - under[-1].right) < 0.5 * run.size:
                _erase(under)


def _unmark(marks: list[tuple[Line, bool]], lines: list[Line]) -> None:
    """Find each mark's footnote. A page's only mark of its kind is then no exponent of the number before it."""
    counts = Counter(_joined(mark) for mark, _ in marks)
    for mark, follows_digit in marks:
        sign = _joined(mark)
        own = re.escape(sign)
        above = [line.size for line in lines if abs(line.y - mark.y) < line.size]
        for line in (line for line in lines if line.y > mark.y + line.size):
            # A word processor may set the note's own mark on the line, in the note's smaller type.
            level = rf"|{own}\.?(?= ?[A-Z])" if line.size < max(above, default=0) - 0.3 else ""
            start = re.match(rf" ?(?:{UP} ?{own}{DOWN}{level})", _joined(line))
            if start:
                line.starts_note = True
                _erase(line.glyphs[: len(start[0].replace(" ", ""))])
                _erase(mark.glyphs if follows_digit and counts[sign] == 1 else [])
                break


def _erase(glyphs: list[Glyph]) -> None:
    for glyph in glyphs:
        glyph.text = " " if glyph.text.startswith(" ") else ""


def _runs(text: Any, upright: Any) -> Iterator[Line]:
    """The stretches of glyphs that follow each other at one height. Slanted text is turned about its first glyph."""
    origin = c_double(), c_double()
    box = raw.FS_RECTF()
    frame = upright
    run = Line(inf, 1)
    last = Glyph("", -inf, -inf)
    spaced = False
    for at in range(text.count_chars()):
        character = _character(text, at)
        if not character.strip():
            spaced = spaced or bool(character)
            continue
        raw.FPDFText_GetCharOrigin(text.raw, at, *origin)
        raw.FPDFText_GetLooseCharBox(text.raw, at, box)
        point = origin[0].value, origin[1].value
        is_new = abs(frame.on_point(*point)[1] - run.y) > 0.1 * run.size
        if is_new:
            yield from [run] if run.glyphs else ()
            angle, size = _angle_and_size(text, at)
            place = upright.on_point(*point)
            frame = pypdfium2.PdfMatrix().translate(-point[0], -point[1]).rotate(angle).scale(1, -1).translate(*place)
            run = Line(place[1], size, bold=True)
        edges = frame.on_point(box.left, box.bottom)[0], frame.on_point(box.right, box.top)[0]
        glyph = Glyph(character, min(edges), max(edges))
        # PDFium adds a space at many a change of height, and none where the text jumps back.
        gap = max(glyph.left - last.right, last.left - glyph.right) / run.size
        if gap > 0.5 or (spaced and (gap > 0.15 or not is_new)):
            glyph.text = f" {character}"
        run.glyphs.append(glyph)
        run.bold = run.bold and _is_bold(text, at)
        last = glyph
        spaced = False
    yield from [run] if run.glyphs else ()


def _angle_and_size(text: Any, at: int) -> tuple[float, float]:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text.raw, at, matrix)
    size = abs(raw.FPDFText_GetFontSize(text.raw, at)) * hypot(matrix.c, matrix.d)
    return degrees(atan2(matrix.b, matrix.a)), size or 1


def _is_bold(text: Any, at: int) -> bool:
    name = create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text.raw, at, name, len(name), None)
    return bool(_BOLD.search(name.value))


def _character(text: Any, at: int) -> str:
    code = raw.FPDFText_GetUnicode(text.raw, at)
    if 0xD800 <= code < 0xE000:  # half of a character in UTF-16
        pair = chr(code) + chr(raw.FPDFText_GetUnicode(text.raw, at + 1))
        return pair.encode("utf-16", "surrogatepass").decode("utf-16", "ignore") if code < 0xDC00 else ""
    return "-" if code == 2 else chr(code)  # PDFium's sign for a hyphen at the end of a line
