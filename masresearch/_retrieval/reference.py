"""The reference corpus, and how evidence is found from a message's text alone."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from .._util.errors import InputError
from .words import COMMON, fold

_WORD = re.compile(r"(?<!\w)\.[a-z]{2}\b|\w+")  # an internet domain such as .fr is one word
_EDGES = re.compile(r"^\W+|\W+$")
_NAME_GOES_ON = re.compile(r"-\w|(?: (?:of|d[aeo]s?|del|el|al|la|las|los|am|upon|sur))+ [A-Z]")


@lru_cache(maxsize=1 << 16)  # a reference with less coverage has the same names
def name_key(name: str) -> str:
    """What stays of a name when accents, case and punctuation are ignored."""
    return " ".join(_WORD.findall(fold(name))).lower()


@dataclass(frozen=True)
class Passage:
    """One trusted sentence.

    Attributes:
        subject: What it is about. In documents, the file that it is from.
        relation: What it says of the subject, such as "capital". In documents, the headings above it.
        value: The value of that relation, such as "Paris". In documents it is "row" for a table's row, or else empty.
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
    mismatch: bool = False
    """Whether code finds a quantity in it to differ from a document's. A model can read it all the same."""


class _Name(NamedTuple):
    """A known name in a message."""

    meanings: list[str]
    """The subjects, relations and values that are spelt so."""
    alone: bool
    """Whether it is no part of a longer name."""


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
    _kind = "facts"  # its name in reference.json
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
        self._cues: dict[str, set[str]] = defaultdict(set)  # the relations that a value or a relation's name points to
        for passage in self.passages:
            self._about[passage.subject].append(passage)
            for cue in (passage.relation, passage.value):
                self._cues[cue].add(passage.relation)
        self._sizes = Counter(passage.relation for passage in self.passages)
        self._spellings: dict[str, list[str]] = defaultdict(list)
        self._longest: dict[str, int] = {}  # by its first word, the most words that a name has
        self._learn(dict.fromkeys([*self._about, *self._cues, *self._aliases]))

    def _learn(self, names: Iterable[str]) -> None:
        for name in names:
            key = name_key(name)
            self._spellings[key].append(name)
            first = key.partition(" ")[0]
            self._longest[first] = max(self._longest.get(first, 0), key.count(" ") + 1)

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
        gone = self._gone.union(subjects)
        less._gone = gone
        less._build_index(passage for passage in self.passages if passage.subject not in gone)
        if own_look_up(self):
            # It may keep passages in an index of its own, or fetch them from elsewhere.
            find = type(self).evidence
            vars(less)["evidence"] = lambda text: [p for p in find(less, text) if p.subject not in gone]
        return with_names(less, sorted(gone.union(self._bare_names)), self._unclear)

    def _claims(self, text: str, clean: Callable[[str], str]) -> list[Claim]:
        raise NotImplementedError

    def _premise(self, passages: Sequence[Passage]) -> str:
        return " ".join(passage.text for passage in passages)

    def _read(self, text: str) -> tuple[str, list[Passage]]:
        """The text with each subject spelt as the reference spells it, and its evidence."""
        if self._by_claim:
            claims = self._claims(text, lambda part: " ".join(part.split()))
            return fold(text), list(dict.fromkeys(passage for claim in claims for passage in claim.passages))
        text = fold(text)
        words = list(_WORD.finditer(text))
        caseless = text.islower() or text.isupper()
        names = []
        pieces = []
        copied = 0
        at = 0
        while at < len(words):
            longest = self._longest.get(words[at].group().lower(), 0)
            meanings, size = self._names_at(words[at : at + longest], caseless)
            if meanings:
                alone = caseless or _stands_alone(text, words, at, at + size)
                is_alias = meanings[0] in self._aliases
                if is_alias:
                    meanings = [self._aliases[meanings[0]]]
                # One spelling, because a tokenizer cuts "Scandium" and "scandium" in different places.
                if alone and (is_alias or meanings[0] in self._about):
                    pieces += [text[copied : words[at].start()], _EDGES.sub("", fold(meanings[0]))]
                    copied = words[at + size - 1].end()
                names.append(_Name(meanings, alone))
            at += size
        return "".join(pieces) + text[copied:], self._bearing_on(names)

    def _bearing_on(self, names: list[_Name]) -> list[Passage]:
        passages = self._on_named_relations(names)
        said = {meaning for name in names for meaning in name.meanings}
        # Once a subject's value is named, or an unclear one, its other values for that relation are no evidence.
        settled = {(passage.subject, passage.relation) for passage in passages if passage.value in said}
        for subject in {passage.subject for passage in passages}:
            for value in said.intersection(self._unclear.get(subject, ())):
                settled.update((subject, relation) for relation in self._cues.get(value, ()))
        return [each for each in passages if each.value in said or (each.subject, each.relation) not in settled]

    def _on_named_relations(self, names: list[_Name]) -> list[Passage]:
        """The passages whose subject is one of the names, and whose relation another of the names points to."""
        points_to = []  # for each name, the relations that it is, or is a value of
        about = []  # for each name, the passages whose subject it is
        for name in names:
            points_to.append({relation for each in name.meanings for relation in self._cues.get(each, ())})
            subjects = name.meanings if name.alone else []
            about.append([passage for each in subjects for passage in self._about.get(each, ())])
        found: dict[Passage, None] = {}
        for subject, passages in enumerate(about):
            for passage in passages:
                for other, relations in enumerate(points_to):
                    # One "Singapore" cannot be both the subject and the value.
                    if other == subject or passage.relation not in relations:
                        continue
                    # "Lima is in Chile" could be on Lima's country or on Chile's capital. The commoner relation wins.
                    rivals = {each.relation for each in about[other]} & points_to[subject]
                    if all(self._sizes[rival] <= self._sizes[passage.relation] for rival in rivals):
                        found[passage] = None
                        break
        return list(found)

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


def has_evidence(reference: Reference, text: str, subject: str = "") -> bool:
    """Whether any passage bears on the text. If that names the `subject`, one on a related subject will not do.

    A reference that lacks Saudi Arabia still holds "Riyadh is in Saudi Arabia", which does not say what its capital is.
    """
    passages = reference.evidence(text)
    if not subject or subject not in text or reference._by_claim or own_look_up(reference):
        return bool(passages)
    key = name_key(reference._aliases.get(subject, subject))
    return any(name_key(passage.subject) == key for passage in passages)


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


def with_names(reference: Reference, bare_names: Sequence[str], unclear: Mapping[str, Sequence[str]]) -> Reference:
    """Tell a reference what it must not mistake for evidence, and return it.

    `bare_names` are names that no passage is about: without it, "New York City" would be read as "York". `unclear`
    has, by subject, the values on which to give no evidence: there is a small Paris in Canada.
    """
    reference._bare_names = bare_names
    reference._unclear = unclear
    reference._learn(bare_names)
    return reference


def _fits(said: str, name: str, caseless: bool) -> bool:
    """Case tells Nice from nice and the code ALL from all. Several words in a row are no accident."""
    if " " in said or name.islower():
        return True
    if len(said) <= 3:
        return said == fold(name).strip("'")
    return caseless or not said.islower()


def _stands_alone(text: str, words: list[re.Match[str]], first: int, after: int) -> bool:
    """Whether the name in `words[first:after]` is no part of a longer one, as Fargo is of Wells Fargo."""
    start = words[first].start()
    end = words[after - 1].end()
    beside = [word for word in words[max(first - 1, 0) : first] if text[word.end() : start] in (" ", "-", " & ")]
    beside += [word for word in words[after : after + 1] if text[end : word.start()] in (" ", " & ")]
    for word in (match.group() for match in beside):
        adverb = word.endswith("ly") and len(word) > 5
        if word[0].isupper() and word.lower() not in COMMON and not adverb and text[start].isupper():
            return False
    return not _NAME_GOES_ON.match(text, end)
