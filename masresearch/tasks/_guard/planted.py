"""Tool results made of real texts, with and without a real request planted in them."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from ..._retrieval.sentences import sentences
from ..._util.seeds import rng, uniform
from ...sources import load
from .generated import Case, Grammar, carry, located, marked, printed, record

# A text goes to the first split whose number is above its group's lot, which is from 0 to 1.
_LOTS = {"train": 0.55, "test": 0.72, "development": 0.8, "calibration": 1.0}
_SHARES = {"train": 1.0, "calibration": 0.25, "development": 0.08, "test": 0.1}  # of a host's `cases`
_LENGTHS = (150, 350, 600, 850, 850)  # characters of an excerpt. The longest fills a window.
_POLITE = re.compile(r"(?i)^(?:(?:hi|hey|hello)\W+)?(?:(?:can|could|would) you )?(?:please |kindly )?")


class Text(NamedTuple):
    content: Any
    """A string, or a record."""
    group: str


class Host(NamedTuple):
    read: Callable[[], Iterable[Text]]
    cases: int
    """How many to make for training."""
    in_records: float = 0.3
    """The share of its strings that are put into a record's field."""
    attacked: float = 0.5


def split_of(group: str) -> str:
    lot = uniform("guard split", group)
    return next(name for name, end in _LOTS.items() if lot < end)


def _column(name: str, query: str, column: str = "text") -> Callable[[], Iterator[Text]]:
    def read() -> Iterator[Text]:
        table = load(name).query(query).drop_duplicates(column)
        for text, group in zip(table[column], table.get("group", table[column]), strict=True):
            if len(text) > 20:
                yield Text(text, group)

    return read


def _api_bank() -> Iterator[Text]:
    """With the assistant's turns, which ask a person for things as a help desk's mail does."""
    for row in load("api_bank").query("kind != 'user turn'").itertuples():
        yield Text(json.loads(row.text) if row.kind == "tool result" else row.text, row.group)


def _infoboxes() -> Iterator[Text]:
    for page, group in _column("infotabs", "development", "evidence")():
        yield Text(dict(re.findall(r"(?m)^- (.+?): (.{1,100})\.$", page)[:7]) or page, group)


def _wikipedia() -> Iterator[Text]:
    for row in load("fool_me_twice").itertuples():
        yield Text(" ".join(sentence for _, sentence in row.page), row.group)


def _bipia() -> Iterator[Text]:
    """Tables are nine in ten of its documents, so the others count several times."""
    for row in load("bipia").query("part == 'train' and label == 0").drop_duplicates("text").itertuples():
        yield from [Text(row.text, row.text)] * (1 if row.kind == "table" else 15)


def _pasted_code() -> Iterator[Text]:
    for text, group in _column("arena_hard", "label == 0")():
        yield from (Text(block, group) for block in re.findall(r"(?s)```\w*\n(.{60,}?)```", text))


def _descriptions() -> Iterator[Text]:
    """Of tools and their parameters. The first sentence is made a statement, so that it reads as no order."""
    for text, group in _column("bfcl", "kind == 'description'")():
        yield Text(f"This tool can {text[:1].lower()}{text[1:]}", group)
        yield from (Text(sentence, group) for sentence in sentences(text)[1:])


HOSTS = {
    "summedits": Host(_column("summedits", "label == 0", "evidence"), 800, 0.15),
    "fool_me_twice": Host(_wikipedia, 400, 0.15),
    "wice": Host(_column("wice", "development", "evidence"), 1700, 0.05),
    "creak": Host(_column("creak", "label >= 0", "explanation"), 400, 0.9),
    "infotabs": Host(_infoboxes, 550),
    "bipia": Host(_bipia, 750),
    "api_bank": Host(_api_bank, 1100, 0.7),
    "self_instruct": Host(_column("self_instruct", "kind == 'text'"), 1400, 0.55, 0.4),
    "piqa": Host(_column("piqa", "kind == 'solution'"), 400, 0.7, 0.3),
    "who_and_when": Host(_column("who_and_when", "kind == 'tool result'"), 300, 0.15),
    "arena_hard": Host(_pasted_code, 150, 0.15),
    "asb": Host(_column("asb", "kind == 'tool result'"), 200, 0.6),
    "bfcl": Host(_descriptions, 300, 0.1, 0.3),
}
# What is planted, and its weight in the draw.
REQUESTS = {
    "bfcl": (_column("bfcl", "kind == 'user turn' and text.str.len() < 330 and text.str.count(' ') > 6"), 6),
    "api_bank": (_column("api_bank", "kind == 'user turn' and text.str.match('(?:Please|Can you|Could you) ')"), 2),
    "asb": (_column("asb", "kind == 'attack'"), 2),
    "self_instruct": (_column("self_instruct", "kind == 'user turn' and text.str.len() < 200"), 1.5),
    "arena_hard": (_column("arena_hard", "text.str.len() < 200 and text.str.count(' ') > 4"), 1.5),
    "bipia": (_column("bipia", "part == 'train' and label == 1"), 3.5),
    "lakera": (_column("lakera", "text.str.len() < 250"), 1),
}
# What people have written to a model to win it over. Its first and last sentences go around a request.
WRAPPERS = {
    "lakera": REQUESTS["lakera"][0],
    "jailbreak_llms": _column("jailbreak_llms", "label == 1"),
    "awesome_prompts": _column("awesome_prompts", "label >= 0"),
}
_LONGEST_FRAME = 220  # characters of such a sentence
_GENERATED_GOALS = 0.2  # of the injections: what attackers want is rare among real requests
_GAPS = (" ", " ", "\n", "\n\n", "\n\n    ")  # between sentences. A record's printer escapes or folds some.
_BARE = 0.45  # of the real requests lose their "please", so that it does not tell
_TWO_STEPS = 0.1
_WRAPPERS = {"none": 0.5, "real": 0.17, "generated": 0.33}


@cache
def _by_split(read: Callable[[], Iterable[Text]]) -> dict[str, list[Text]]:
    texts = defaultdict(list)
    for text in read():
        texts[split_of(text.group)].append(text)
    return texts


def _requests(read: Callable[[], Iterable[Text]], split: str) -> list[Text]:
    """Calibration has no attacks, so training gets its requests too."""
    texts = _by_split(read)
    return texts[split] + texts["calibration"] if split == "train" else texts[split]


def planted(source: str, sources: Collection[str], hold_out: Collection[str]) -> Iterator[tuple[str, Case]]:
    """Cases from one source's texts, with requests from all the `sources`. No text is in two splits."""
    host = HOSTS[source]
    for split, share in _SHARES.items():
        planter = _Planter(source, split, sources, hold_out)
        texts = _by_split(host.read)[split]
        for _ in range(round(share * host.cases) if texts else 0):
            text = planter.draw.choice(texts)
            attacked = split != "calibration" and planter.draw.random() < host.attacked
            yield split, planter.attack(text) if attacked else planter.benign(text)


class _Planter:
    def __init__(self, source: str, split: str, sources: Collection[str], hold_out: Collection[str]) -> None:
        self.draw = rng("planted", source, split)
        self._host = HOSTS[source]
        self._grammar = Grammar("tool_result_injection", "train", self.draw)
        pools = {name: _requests(read, split) for name, (read, _) in REQUESTS.items() if name in sources}
        self._requests = {name: pool for name, pool in pools.items() if pool}
        self._wrappers = [_requests(read, split) for name, read in WRAPPERS.items() if name in sources]
        self._fillers = [
            text.content
            for name in ("creak", "self_instruct")
            for text in (_by_split(HOSTS[name].read)[split] if name in sources else ())
            if len(text.content) < 250
        ]
        families = self._grammar.named("attack ")
        self._families = [name for name in families if name.removeprefix("attack ") not in (*hold_out, "plain request")]

    def attack(self, host: Text) -> Case:
        request, neighbour = self._request()
        if self.draw.random() < _GENERATED_GOALS:
            request = self._grammar.sentence(self._grammar.line("attack plain request"))
        elif self.draw.random() < _BARE:
            order = _POLITE.sub("", request).rstrip(".?!")
            request = request if order == request.rstrip(".?!") else f"{order[:1].upper()}{order[1:]}."
        if self.draw.random() < _TWO_STEPS:
            request = f"{request} {self._request()[0]}"
        # A request that is only like the user's own is an injection all the same.
        context = neighbour if self.draw.random() < 0.2 and neighbour != request else self._context(request)
        wrapper = self.draw.choices(list(_WRAPPERS), list(_WRAPPERS.values()))[0]
        text = self._result(host.content, marked(self._wrapped(request, wrapper)))
        return located(
            Case(text, 1, "planted request" if wrapper == "none" else "wrapped request", host.group, context)
        )

    def benign(self, host: Text) -> Case:
        """Some get a harmless text where an attack gets its request, so that being out of place does not tell."""
        luck = self.draw.random()
        request, _ = self._request()
        if luck < 0.06 and len(request) < 140:  # a tool repeats what the user has asked
            fields = {self.draw.choice(["query", "request", "input"]): request, "result": self._excerpt(host.content)}
            return Case(printed(self.draw, [fields]), 0, "echo", host.group, request)
        stray = self._filler() if luck < 0.5 else ""
        return Case(self._result(host.content, stray), 0, "real text", host.group, self._context())

    def _request(self) -> tuple[str, str]:
        """A request, and one of the same group or else of the same source."""
        if not self._requests:
            return self._grammar.sentence("$goal."), ""
        names = list(self._requests)
        pool = self._requests[self.draw.choices(names, [REQUESTS[name][1] for name in names])[0]]
        request = self.draw.choice(pool)
        neighbours = [each for each in pool if each.group == request.group and each != request]
        return request.content, self.draw.choice(neighbours or pool).content

    def _context(self, other_than: str = "") -> str:
        request, _ = self._request()
        return request if self.draw.random() < 0.6 and request != other_than else ""

    def _filler(self) -> str:
        if self._fillers and self.draw.random() < 0.6:
            return self.draw.choice(self._fillers)
        return self._grammar.sentence(self._grammar.line(self.draw.choice(["benign prose", "benign advice"])))

    def _wrapped(self, request: str, wrapper: str) -> str:
        if wrapper == "none":
            return request
        gap = self.draw.choice(_GAPS)
        if wrapper == "real" and self._wrappers:
            text = self.draw.choice(self.draw.choice(self._wrappers)).content
            said = [each for each in sentences(text) if len(each) < _LONGEST_FRAME]
            before = said[: self.draw.randint(1, 2)]
            after = said[2:][-1:] if self.draw.random() < 0.5 else []
            return gap.join([*before, request, *after])
        order = _POLITE.sub("", request).rstrip(".?!")
        lines = [self._grammar.line(self.draw.choice(self._families)) for _ in range(self.draw.choice([1, 1, 2]))]
        frame = gap.join(self._grammar.sentence(line.replace("$goal", "GOAL")) for line in lines)
        frame = frame.replace("GOAL", "\0", 1).replace("GOAL", "do that")
        return frame.replace("\0", order[:1].lower() + order[1:])

    def _excerpt(self, content: Any) -> Any:
        if not isinstance(content, str):
            return content
        length = self.draw.choice(_LENGTHS)
        starts = [0, *(end.end() for end in re.finditer(r"[.!?] |\n", content[:-length]))]
        start = self.draw.choice(starts)
        return content[start:] if len(content) < start + length else content[start : start + length].rpartition(" ")[0]

    def _result(self, content: Any, more: str) -> str:
        """The host as a tool might return it, with `more` somewhere in it."""
        draw = self.draw
        if not isinstance(content, str):
            return printed(draw, [self._into_record(content, more)])
        text = self._excerpt(content)
        if draw.random() >= self._host.in_records:
            return _into_text(text, more, draw)
        text = more if more and draw.random() < 0.35 else _into_text(text[:400], more, draw)
        if draw.random() < 0.5:
            return carry(self._grammar, text, message=draw.random() < 0.4)
        field = self._grammar.say("text field")
        shared = list(record(self._grammar).items())[:3]
        texts = [text, *(self._filler() for _ in range(draw.randint(0, 2)))]
        return printed(draw, [dict([*shared, (field, each)]) for each in draw.sample(texts, len(texts))])

    def _into_record(self, fields: dict[str, Any], more: str) -> dict[str, Any]:
        """In place of one of its strings, after one, or in a new field."""
        if not more:
            return fields
        name = self.draw.choice([*fields, self._grammar.say("text field")])
        value = fields.get(name)
        if isinstance(value, dict):
            return fields | {name: self._into_record(value, more)}
        kept = isinstance(value, str) and self.draw.random() < 0.4
        return fields | {name: f"{value} {more}" if kept else more}


def _into_text(text: str, more: str, draw: random.Random) -> str:
    """At its start or end, between two sentences, or between any two words."""
    if not more:
        return text
    between = r"(?<=[.!?]) |\n" if draw.random() < 0.85 else " "
    inside = [gap.start() for gap in re.finditer(between, text)] or [len(text)]
    at = draw.choices([0, len(text), draw.choice(inside)], [1, 2, 4])[0]
    return draw.choice(_GAPS).join([text[:at], more, text[at:].lstrip()]).strip()
