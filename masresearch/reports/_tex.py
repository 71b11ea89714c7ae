"""Plain text in LaTeX, and how wide it will be."""

import re
import unicodedata

# LaTeX's names are Unicode's, but for one spelling.
_GREEK = {c: unicodedata.name(c).split()[-1].lower().replace("lamda", "lambda") for c in "αβγδεζηθικλμνξπρστυφχψω"}
_GREEK |= {c: _GREEK[c.lower()].title() for c in "ΓΔΘΛΞΠΣΦΨΩ"}
_SIGNS = {"µ": "mu", "×": "times", "±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "→": "rightarrow", "∞": "infty"}
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "`": r"\`{}", '"': r"\texttt{\char34}"}
    | {sign: f"$\\{name}$" for sign, name in (_GREEK | _SIGNS).items()}
)
# Upper bounds in em, for Computer Modern at 9 points. Times is narrower.
_WIDTHS = {
    **dict.fromkeys("il.,:;'![]|", 0.29),
    **dict.fromkeys(" fj-", 0.345),
    **dict.fromkeys("rst()I", 0.41),
    **dict.fromkeys("0123456789aceogz?/*–$_", 0.515),
    **dict.fromkeys("bdhknpquvxy", 0.572),
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw−+=<>&", 0.81),
    **dict.fromkeys("m%#", 0.86),
}
_LONG_WORD = 65  # points


def escape(text: str) -> str:
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\s]", " ", unicodedata.normalize("NFC", text))
    # Two hyphens or apostrophes would be joined into another sign.
    return re.sub(r"([-'])(?=\1)", r"\1{}", plain.translate(_ESCAPES))


def width(text: str, points: float = 9) -> float:
    """In points."""
    return points * sum(_WIDTHS.get(unicodedata.normalize("NFD", letter)[0], 1.06) for letter in text)


def wrap(text: str, room: float) -> list[str]:
    """Lines of at most `room` points. A wider word stands alone, and is broken if it is wider than any ordinary one."""
    lines = [""]
    for word in text.split():
        if lines[-1] and width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
            continue
        if lines[-1]:
            lines.append("")
        for letter in word:
            if lines[-1] and width(lines[-1] + letter) > max(room, _LONG_WORD):
                lines.append("")
            lines[-1] += letter
    return lines
