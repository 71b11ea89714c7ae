"""The words of a text that say what it is about."""

import re
import threading
from functools import lru_cache

import snowballstemmer

from .reference import COMMON, fold

# A word, or in Chinese and Japanese a pair of characters.
TERM = re.compile(r"(?=([\u3040-\u9fff]{2}))|((?:(?![\u3040-\u9fff])\w)+)")
_STEMMER = snowballstemmer.stemmer("english")
_LOCK = threading.Lock()


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    with _LOCK:
        return _STEMMER.stemWord(word)


def stems(text: str) -> list[str]:
    words = (pair or word for pair, word in TERM.findall(fold(text).lower()))
    return [stem(word) for word in words if word not in COMMON and word != "s"]
