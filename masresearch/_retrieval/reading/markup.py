"""An HTML page as paragraphs and rows under their headings. turbohtml parses it, fills merged cells and lays it out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import turbohtml
from turbohtml.cssom import StyleSheet

from ..raised import DOWN, UP, lowered
from .grids import Row, lines_of

_UNREAD = (
    "title, script, style, nav, template, noscript, span[hidden], del, s, strike, "
    # The marks of footnotes, and the links back from them.
    "sup:has(a), a[href^='#'] > sup, [role=doc-noteref]:not(.brackets), [role=doc-backlink], "
    "[role=doc-footnote] > :is(.label, .backrefs), a[href^='#footnote-ref'], a[href^='#endnote-ref']"
)
# What a style makes of an element.
_STYLES = {"del": re.compile("line-through"), "sup": re.compile(r"vertical-align: *super")}
_BREAK = "\u2028"  # of a line within a paragraph
_LABELS = {"p#class=written-row": ["row"], **{f"h{level}": [str(level)] for level in range(1, 7)}}


class Part(NamedTuple):
    headings: tuple[str, ...]
    text: str
    is_row: bool = False


def parts_of(html: str) -> Iterator[Part]:
    page = turbohtml.parse(html)
    title = page.select_one("head > title")
    above = {"0": _line(title.text)} if title and title.text.strip() and not page.select_one("h1") else {}
    _simplify(page)
    text, spans = page.to_annotated_text(_LABELS, turbohtml.PlainText(bullet="", layout="strict"))
    labels = {end: label for start, end, label in spans if start < end}
    for found in re.finditer(r"\S.*", text):
        line = _line(found[0])
        label = labels.get(found.end(), "text")
        if label.isdigit():
            above = {level: name for level, name in above.items() if level < label}
            above[label] = line
        elif line:
            yield Part(tuple(above.values()), line, label == "row")


def _simplify(page: Any) -> None:
    """Leave only what is read, with one line of text for each paragraph, field and row of a table."""
    for tag, elements in _styled(page):
        for element in elements:
            element.wrap_children(turbohtml.Element(tag))
    page.remove(_UNREAD)
    for raised in page.select("sup:not(sup sup)"):
        raised.text = UP + raised.text + DOWN
    for line_break in page.select("br"):
        line_break.replace_with(turbohtml.Text(_BREAK))
    for element in page.select("pre"):
        element.text = element.text.replace("\n", _BREAK)
    for element in page.select("ol"):
        element.tag = "ul"
    for meaning in page.select("dt + dd"):  # "178" says nothing without "Number of rows"
        term = next(each for each in meaning.previous_siblings if isinstance(each, turbohtml.Element))
        first = meaning.xpath_one(".//text()[normalize-space()]/..")
        if first is not None:
            first.insert(0, turbohtml.Text(f"{term.text.strip().rstrip(':')}: "))
            term.clear()
    for table in page.select("table:not([role=presentation]):not(:has(table, td h1, td h2, td h3))"):
        _write_out(table)
    for element in page.select("table, thead, tbody, tfoot, tr, td, th, caption"):  # these only lay the page out
        element.tag = "div"


def _styled(page: Any) -> Iterator[tuple[str, list[Any]]]:
    """The elements that a style strikes out or raises, with the tag that does the same."""
    rules = [rule for sheet in page.select("style") for rule in StyleSheet(sheet.text).rules]
    for tag, style in _STYLES.items():
        yield tag, [element for element in page.select("[style]") if style.search(element.attr("style"))]
        for rule in rules:
            if style.search(rule.style.text):
                with suppress(ValueError):  # a selector that is not of elements, such as ::before
                    yield tag, page.select(rule.selector_text)


def _write_out(table: Any) -> None:
    for cell in table.select("td, th"):
        text = _line(cell.to_text(turbohtml.PlainText(bullet=""))).rstrip(":")
        is_bold = "".join(each.text for each in cell.select("b, strong")).split() == cell.text.split()
        if is_bold or cell.matches("thead td"):
            cell.tag = "th"
        cell.text = text
    rows = []
    for line, cells in zip(table.select("tr"), table.rows(), strict=True):
        own = line.select("td, th")
        is_spanning = len(own) == 1 and len(cells) > 1 and len(set(cells)) == 1
        rows.append(Row(cells, not line.select("td"), is_spanning))
    caption = table.select_one("caption")
    lines = lines_of(rows, _line(caption.text) if caption else "")
    table.replace_with(*(turbohtml.Element("p", {"class": "written-row"}, [turbohtml.Text(line)]) for line in lines))


def _line(text: str) -> str:
    apart = re.sub(rf"(?<=\d) *[\n{_BREAK}]\s*(?=\d)", "; ", lowered(text))  # two numbers on two lines
    return " ".join(apart.split())
