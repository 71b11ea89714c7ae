"""A reply's Markdown as the text that a reader sees. Bold stays, as `**`, since it points at the answer."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

# Escapes, entities and indented code are left out: a backslash is LaTeX's.
_BLOCKS = ["blockquote", "fence", "heading", "hr", "list", "table"]
_INLINE = ["backticks", "emphasis", "html_inline", "link", "strikethrough"]
_DISPLAYED = re.compile(r"\$\$[^$]*\$\$|\\\[(?:(?!\\\[).)*?\\]", re.S)
_TAG = re.compile(r"</?(\w+)[^>]*>")
_STYLES = {"b": "**", "strong": "**", **dict.fromkeys(("i", "em", "u", "code", "mark", "span", "p", "div"), "")}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """f[1](2) is no link."""
        return url.startswith("http")


_PARSER = _Parser("zero", {"html": True}).enable(_BLOCKS + _INLINE)


def without_markup(text: str) -> str:
    """A line for each line, heading or row of a table. What is struck out is gone."""
    if "\n" not in text:  # alone, "- 4" and "> 4" are mathematics
        return _inline(_PARSER.parseInline(text)[0].children or [])
    parts = []
    for token in _PARSER.parse(_DISPLAYED.sub(lambda formula: " ".join(formula[0].split()), text)):
        if token.type == "inline":
            parts.append(_inline(token.children or []))
        elif token.type == "fence":
            parts.append(token.content)
        elif token.type == "heading_open":
            parts.append(f"{token.markup} ")  # "#### 42" marks an answer
        elif token.type == "list_item_open" and token.info:
            parts.append(f"{token.info}{token.markup} ")  # "42." is a number
        elif token.type in ("td_close", "th_close"):
            parts.append(": ")
        elif token.type == "tr_close":
            parts[-1] = "\n"
        elif token.nesting < 0:
            parts.append("\n")
    return "".join(parts).strip()


def _inline(tokens: Sequence[Token]) -> str:
    closed = {token.content[2:-1].lower() for token in tokens if token.type == "html_inline"}
    text = ""
    open_marks = []
    struck_from = 0
    for token in tokens:
        tag = _TAG.match(token.content) if token.type == "html_inline" else None
        name = tag[1].lower() if tag and tag[1].lower() in closed else ""
        if token.tag == "s" or name in ("s", "del"):
            if token.nesting < 0 or token.content.startswith("</"):
                text = text[:struck_from]
            struck_from = len(text)
        elif token.type in ("em_open", "strong_open"):
            is_product = token.markup == "*" and re.match(r"[\w)}\]^]", text[-1:])  # 2*3*4
            open_marks.append("*" if is_product else _STYLES[token.tag])
            text += open_marks[-1]
        elif token.type in ("em_close", "strong_close"):
            text += open_marks.pop()
        elif name == "sup":
            text += "}" if token.content.startswith("</") else "^{"
        elif tag and tag[1].lower() == "br":
            text += "\n"
        else:
            text += _STYLES.get(name, token.content)
    return text
