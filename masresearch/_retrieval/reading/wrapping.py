"""The wrapped lines of a text file or a PDF, joined again."""

import html
import re
from collections.abc import Iterable
from itertools import pairwise

from ..values import NUMBER_WORDS

_ITEM = re.compile(r"(?:[-*•●◦▪\uf0b7]|(\d{1,3})[.)])\s+")
_LONGEST_ITEM = 10  # lines
_BROKEN = re.compile(r"\b([^\W\d]+)-\n([^\W\d]+)")
FINISHED = re.compile(r"[.!?:。][\"'”’)\]]*$")


def paragraphs(lines: Iterable[str]) -> str:
    """As HTML. A number at the start of a line is a list's only if no sentence runs into it, or it counts on."""
    lines = [line.strip() for line in lines]
    items = [_ITEM.match(line) for line in lines]
    numbers = [(at, int(item[1])) for at, item in enumerate(items) if item and item[1]]
    counting = set[int]()
    for (at, number), (later, following) in pairwise(numbers):
        if following == number + 1 and later - at <= _LONGEST_ITEM:
            counting.update((at, later))
    found = [[""]]
    for at, (line, item) in enumerate(zip(lines, items, strict=True)):
        last = found[-1][-1]
        if item and (not item[1] or not last or FINISHED.search(last) or at in counting):
            found.append([line[item.end() :]])
        elif not line or not last or last.endswith((".", "!", "?")):
            found.append([line])
        else:
            found[-1].append(line)
    return "".join(f"<p>{html.escape(unwrapped(each))}</p>" for each in found)


def unwrapped(lines: Iterable[str]) -> str:
    """One text, in which broken words are whole, and two numbers on two lines are not one."""

    def mended(word: re.Match[str]) -> str:
        is_compound = not word[2].islower() or {word[1].lower(), word[2]} <= NUMBER_WORDS.keys()
        return f"{word[1]}-{word[2]}" if is_compound else word[1] + word[2]

    text = _BROKEN.sub(mended, "\n".join(lines))
    text = re.sub(r"(?<=\w-)\n", "", text)
    return re.sub(r"(?<=\d)\n(?=\d)", "; ", text).replace("\n", " ")
