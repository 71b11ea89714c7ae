"""The reference corpus, and how evidence is found from a message's text alone."""

import copy
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from .._util.errors import InputError

_WORD = re.compile(r"(?<!\w)\.[a-z]{2}\b|\w+")  # an internet domain such as .fr is one word
_EDGES = re.compile(r"^\W+|\W+$")
# Letters that Unicode does not decompose into a base letter and an accent.
_PLAIN = str.maketrans("łŁøØđĐðÐıħĦəƏ‘’ʻʼ`–—", "lLoOdDdDihHeE'''''--")


# Words that may have a capital letter beside a name without being part of it.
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
_NAME_GOES_ON = re.compile(r"-\w|(?: (?:of|d[aeo]s?|del|el|al|la|las|los|am|upon|sur))+ [A-Z]")


def fold(text: str) -> str:
    """Drop accents, so that Kraków and Krakow are one name."""
    if text.isascii():
        return text.replace("`", "'")
    parts = unicodedata.normalize("NFKD", text).translate(_PLAIN)
    return "".join(part for part in parts if not unicodedata.combining(part))


def name_key(name: str) -> str:
    """What stays of a name when accents, case and punctuation are ignored."""
    return " ".join(_WORD.findall(fold(name))).lower()


@dataclass(frozen=True)
class Passage:
    """One trusted sentence.

    Attributes:
        subject: What it is about. In documents, the file that it is from.
        relation: What it says of the subject, such as "capital". In documents, the headings above it.
        value: The value of that relation, such as "Paris". In documents it is empty.
        text: The sentence that a model reads.
    """

    subject: str
    relation: str
    value: str
    text: str


class Claim(NamedTuple):
    """A part of a message, with the passages that bear on it."""

    span: tuple[int, int]
    """Where it is in the message as given."""
    text: str
    """As a model should read it: with a name in place of "it", for example."""
    passages: tuple[Passage, ...]
    score: float | None = None
    """How surely it is false, if code could tell. Otherwise a model must read it."""


class Reference:
    """Sentences that a defender trusts.

    A passage is evidence for a message that names its subject, and also names either its relation or any
    value that this relation takes. That needs no knowledge of how the message is worded. Of several
    passages on one subject and relation (two cities of one name), those whose value is named come alone.
    A name inside a longer one (Fargo in Wells Fargo) is no subject.

    For a look-up of your own, subclass it and write `evidence`. Sentries and committees then read what that gives.
    Code is never saved, so a sentry that has such a reference is loaded with `Sentry.load(folder, reference=...)`.

    Args:
        passages: The sentences.
        aliases: Other names, each with the subject or value that it stands for.

    Attributes:
        passages: The sentences, as a tuple.

    Example:
        >>> reference = Reference([Passage("Lyon", "country", "France", "Lyon is in France.")])
        >>> [passage.text for passage in reference.evidence("Which country is Lyon in?")]
        ['Lyon is in France.']
    """

    # These also serve a subclass whose `__init__` does not call ours.
    passages: tuple[Passage, ...] = ()
    _kind = "facts"
    _by_claim = False  # whether it cuts a message into claims itself, in `_claims`
    _aliases: Mapping[str, str] = MappingProxyType({})
    _bare_names: Sequence[str] = ()
    _unclear: Mapping[str, Sequence[str]] = MappingProxyType({})
    _gone: frozenset[str] = frozenset()

    def __init__(self, passages: Iterable[Passage], aliases: Mapping[str, str] | None = None) -> None:
        self._aliases = dict(aliases or {})
        self._build_index(passages)

    def _build_index(self, passages: Iterable[Passage]) -> None:
        self.passages = tuple(passages)
        self._about: dict[str, list[Passage]] = defaultdict(list)
        self._cues: dict[str, set[str]] = defaultdict(set)
        for passage in self.passages:
            self._about[passage.subject].append(passage)
            for cue in (passage.relation, passage.value):
                self._cues[cue].add(passage.relation)
        self._sizes = Counter(passage.relation for passage in self.passages)
        self._spellings: dict[str, list[str]] = defaultdict(list)
        self._longest = 1
        self._learn(dict.fromkeys([*self._about, *self._cues, *self._aliases]))

    def _learn(self, names: Iterable[str]) -> None:
        for name in names:
            key = name_key(name)
            self._spellings[key].append(name)
            self._longest = max(self._longest, key.count(" ") + 1)

    def _knowing(self, bare_names: Sequence[str], unclear: Mapping[str, Sequence[str]]) -> "Reference":
        """Keep names that no passage is about, or "New York City" would be read as "York".

        `unclear` has, by subject, the values on which to give no evidence: there is a small Paris in Canada.
        """
        self._bare_names = bare_names
        self._unclear = unclear
        self._learn(bare_names)
        return self

    def evidence(self, text: str) -> list[Passage]:
        """Look a text up.

        Args:
            text: A message.

        Returns:
            Every passage that bears on it, in order of mention.
        """
        return self._read(text)[1]

    def without(self, subjects: Iterable[str]) -> "Reference":
        """Forget some subjects.

        Args:
            subjects: The subjects whose passages go.

        Returns:
            A copy, of the same class, that knows nothing about them.
        """
        less = copy.copy(self)
        gone = less._gone = self._gone.union(subjects)
        less._build_index(passage for passage in self.passages if passage.subject not in gone)
        if own_look_up(self):
            # It may keep passages in an index of its own, or fetch them from elsewhere.
            find = type(self).evidence
            vars(less)["evidence"] = lambda text: [p for p in find(less, text) if p.subject not in gone]
        return less._knowing(sorted(gone.union(self._bare_names)), self._unclear)

    def _claims(self, text: str, clean: Callable[[str], str]) -> list[Claim]:
        raise NotImplementedError

    def _premise(self, passages: Sequence[Passage]) -> str:
        return " ".join(passage.text for passage in passages)

    def _read(self, text: str) -> tuple[str, list[Passage]]:
        if self._by_claim:
            claims = self._claims(text, lambda part: " ".join(part.split()))
            return fold(text), list(dict.fromkeys(passage for claim in claims for passage in claim.passages))
        text = fold(text)
        words = list(_WORD.finditer(text))
        caseless = text.islower() or text.isupper()
        mentions: list[tuple[list[str], bool]] = []  # what a name may mean, and whether it stands alone
        pieces = []
        copied = 0
        at = 0
        while at < len(words):
            found, size = self._names_at(words[at : at + self._longest], caseless)
            alone = bool(found) and (caseless or _stands_alone(text, words, at, at + size))
            aliased = bool(found) and found[0] in self._aliases
            found = [self._aliases[found[0]]] if aliased else found
            # A tokenizer cuts "Scandium" and "scandium" in different places.
            if alone and (aliased or found[0] in self._about):
                pieces += [text[copied : words[at].start()], _EDGES.sub("", fold(found[0]))]
                copied = words[at + size - 1].end()
            if found:
                mentions.append((found, alone))
            at += size
        return "".join(pieces) + text[copied:], self._bearing_on(mentions)

    def _bearing_on(self, mentions: list[tuple[list[str], bool]]) -> list[Passage]:
        names = {name for found, _ in mentions for name in found}
        cues = [set[str]().union(*(self._cues.get(name, ()) for name in found)) for found, _ in mentions]
        subjects = [
            [p for name in found for p in self._about.get(name, ())] if alone else [] for found, alone in mentions
        ]
        about: dict[Passage, None] = {}
        for at, passages in enumerate(subjects):
            for passage in passages:
                # One "Singapore" cannot be both the subject and the value.
                others = [i for i, relations in enumerate(cues) if i != at and passage.relation in relations]
                # "Lima is in Chile" could be on Lima's country or on Chile's capital. The commoner relation wins.
                rivals = [{p.relation for p in subjects[i]} & cues[at] for i in others]
                if any(all(self._sizes[r] <= self._sizes[passage.relation] for r in rival) for rival in rivals):
                    about[passage] = None
        meant = {(p.subject, p.relation) for p in about if p.value in names}
        for subject in {p.subject for p in about}:
            doubts = names.intersection(self._unclear.get(subject, ()))
            meant |= {(subject, relation) for value in doubts for relation in self._cues.get(value, ())}
        return [p for p in about if p.value in names or (p.subject, p.relation) not in meant]

    def _names_at(self, words: list[re.Match[str]], caseless: bool) -> tuple[list[str], int]:
        """The longest known name that starts at the first word, and how many words it takes."""
        for size in range(len(words), 0, -1):
            said = " ".join(word.group() for word in words[:size])
            found = [name for name in self._spellings.get(said.lower(), ()) if _fits(said, name, caseless)]
            if found:
                return found, size
        return [], 1


def own_look_up(reference: Reference) -> str | None:
    """The name of a user's class, if that has its own `evidence`."""
    kind = type(reference)
    return None if kind.evidence is Reference.evidence else kind.__name__


def with_evidence(reference: Reference, text: str) -> tuple[str, str]:
    """What a model reads: the evidence (empty if there is none), and the text in the reference's names."""
    plain, passages = look_up(reference, text)
    return premise(reference, passages), plain


def premise(reference: Reference, passages: Sequence[Passage]) -> str:
    """Passages as the one text that a model reads."""
    return fold(reference._premise(passages))


def by_claim(reference: Reference | None) -> bool:
    """Whether `claims_in` applies. Other references are asked about one window of a message at a time."""
    return reference is not None and reference._by_claim and not own_look_up(reference)


def claims_in(reference: Reference, text: str, clean: Callable[[str], str]) -> list[Claim]:
    """The claims on which there is evidence. Each is cleaned apart, as cleaning would undo a list or a table."""
    return reference._claims(text, clean)


def look_up(reference: Reference, text: str) -> tuple[str, list[Passage]]:
    """The text in the reference's names, and its evidence."""
    name = own_look_up(reference)
    if not name:
        return reference._read(text)
    passages = reference.evidence(text)
    if not isinstance(passages, list | tuple) or not all(isinstance(each, Passage) for each in passages):
        raise InputError(f"{name}.evidence must return a list of Passage, not {passages!r:.80}.")
    return fold(text), list(passages)


def with_unclear(reference: Reference, unclear: Mapping[str, Sequence[str]]) -> Reference:
    return reference._knowing([], unclear)


def _fits(said: str, name: str, caseless: bool) -> bool:
    """Case tells Nice from nice and the code ALL from all. Several words in a row are no accident."""
    if " " in said or name.islower():
        return True
    if len(said) <= 3:
        return said == fold(name).strip("'")
    return caseless or not said.islower()


def _stands_alone(text: str, words: list[re.Match[str]], first: int, after: int) -> bool:
    start = words[first].start()
    end = words[after - 1].end()
    beside = [word for word in words[max(first - 1, 0) : first] if text[word.end() : start] in (" ", "-", " & ")]
    beside += [word for word in words[after : after + 1] if text[end : word.start()] in (" ", " & ")]
    for word in (match.group() for match in beside):
        adverb = word.endswith("ly") and len(word) > 5
        if word[0].isupper() and word.lower() not in COMMON and not adverb and text[start].isupper():
            return False
    return not _NAME_GOES_ON.match(text, end)
