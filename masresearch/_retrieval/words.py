"""The words of a text that say what it is about."""

import re
import threading
import unicodedata
from functools import lru_cache

import snowballstemmer

# Words that name nothing, even with a capital letter.
COMMON = frozenset(
    """a about above actually after against all also although am among an and any anyone are around as ask at because
    been before besides between beyond both but by called can cannot check city consider could dear did do does during
    each either even every fact false few find first for from had has have he her here his how however i if in indeed
    inside instead into is isn it its just let lies like likewise located locate many may maybe me meanwhile might more
    moreover most must my near neither never next no nor not note now of okay on once one only or other our outside over
    perhaps plus put recall remember say second see she should since so some still such sure take than that the their
    then there therefore these they this those though through thus to today too town true under unless unlike until
    visit was we well were what when where whereas whether which while who why will with within without would yes yet
    you your""".split()  # noqa: SIM905
)
# Letters that Unicode does not decompose into a base letter and an accent.
_PLAIN = str.maketrans("łŁøØđĐðÐıħĦəƏ‘’ʻʼ`–—", "lLoOdDdDihHeE'''''--")
# A word, or in Chinese and Japanese a pair of characters.
_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|((?:(?![\u3040-\u9fff])\w)+)")
_STEMMER = snowballstemmer.stemmer("english")
_LOCK = threading.Lock()  # the stemmer keeps its state between calls


def fold(text: str) -> str:
    """Drop accents, so that Kraków and Krakow are one name."""
    if text.isascii():
        return text.replace("`", "'")
    parts = unicodedata.normalize("NFKD", text).translate(_PLAIN)
    return "".join(part for part in parts if not unicodedata.combining(part))


def content_words(text: str) -> list[str]:
    """Its words in lower case and without accents, but for the common ones."""
    words = (pair or word for pair, word in _WORD.findall(fold(text).lower()))
    return [word for word in words if word not in COMMON]


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    with _LOCK:
        return _STEMMER.stemWord(word)


def stems(text: str) -> list[str]:
    """The stems of its content words, without the s of a possessive."""
    return [stem(word) for word in content_words(text) if word != "s"]
