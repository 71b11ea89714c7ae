"""Rows that are nearly one text. Taken for independent, they would break a certificate and flatter a test."""

import re
from itertools import pairwise

import pandas as pd

from .._util.cleaning import clean

_ALIKE = 0.7  # the share of their words and pairs of words that two near copies have in common
_READ = 2000  # characters of a row
# So many rows of one wording, and so large a share of the table, are a form that its traffic has, such as a receipt.
_FORM_ROWS = 50
_FORM_SHARE = 0.05


def near_copies(rows: pd.DataFrame) -> pd.Series:
    """For each row, the name of its group of near copies, or "" if it has none. The rows have a `key`."""
    from datasketch import MinHash, MinHashLSH

    rows = rows.sort_values("key")  # so that the table's order does not matter
    # Apart, since a long context that many rows share would make any two texts look alike.
    texts = list(map(_shingles, rows["text"]))
    contexts = list(map(_shingles, rows.get("context", [""] * len(rows))))
    index = MinHashLSH(threshold=_ALIKE - 0.15)  # it only finds candidates
    leaders = []
    for row, sketch in enumerate(MinHash.generator(texts)):
        candidates = sorted(index.query(sketch))
        alike = (at for at in candidates if _alike(texts[row], texts[at]) and _alike(contexts[row], contexts[at]))
        leaders.append(next(alike, row))
        if leaders[-1] == row:
            index.insert(row, sketch)
    names = pd.Series([f"like {rows['key'].iloc[leader]}" for leader in leaders], rows.index, dtype=object)
    sizes = names.map(names.value_counts())
    return names.where(sizes.between(2, max(_FORM_ROWS, _FORM_SHARE * len(rows))), "").sort_index()


def _alike(one: set[bytes], other: set[bytes]) -> bool:
    return len(one & other) >= _ALIKE * len(one | other)


def _shingles(text: str) -> set[bytes]:
    words = re.findall(r"[\u3040-\u9fff]|\w+|\S", clean(text[:_READ]).casefold())
    return {each.encode() for each in [*words, *map(" ".join, pairwise(words))]}
