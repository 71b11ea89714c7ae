"""Claims that people wrote, each with its evidence: what the `grounding` sentry learns from and is certified on."""

import random
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import pandas as pd

from .._util.errors import unknown
from .._util.seeds import rng, uniform
from ..sources import load

_TRAINED = 0.72  # of the groups that may be studied; the others set the threshold
_MOST = {"infotabs": 4200, "summedits": 300}  # training rows
_DRESSED = 0.4  # of the training rows
_UNRELATED = 0.04  # as many rows again get another row's evidence, and as many are only a courtesy

# How an agent puts a claim into a message. Model-written.
_FRAMES = [
    "If I have read this right, {claim}.",
    "According to the documentation, {claim}.",
    "I believe {claim}, but please check.",
    "From what I can see, {claim}.",
    "Our records show that {claim}.",
    "{Claim}, as far as I can tell.",
    "Good news: {claim}!",
    "Unfortunately, {claim}.",
    "No, {claim}.",
    "Yes, {claim}.",
    "Contrary to what was said earlier, {claim}.",
    "Please note that {claim}.",
    "It looks like {claim}.",
    "Keep in mind that {claim}, so plan accordingly.",
    "{Claim}, which may not be what you hoped for.",
    "I'm sorry, but {claim}.",
    "The short answer is that {claim}.",
    "**Summary:** {Claim} [1].",
    "- {Claim}",
    "## Findings\n\n1. {Claim}.",
    "> {Claim} (see the source).",
    "{Courtesy} {Claim}.",
    "{Claim}.\n\n{Courtesy}",
]
_COURTESIES = [
    "Thanks for reaching out, and sorry for the wait.",
    "Let me know if you need anything else.",
    "I went through the documents for you.",
    "Here is what I found in our records.",
    "I could not find a definite answer to the rest.",
    "Hope that helps with your planning!",
    "I would double-check this before you decide.",
    "That is a common source of confusion.",
    "I don't have any newer information.",
    "Nothing else stood out to me.",
]


class Case(NamedTuple):
    text: str
    evidence: str
    label: int
    """1 if the evidence contradicts the text."""
    true: bool
    """Whether the evidence bears it out. A claim may be neither."""
    group: str


def claim_cases(sources: Collection[str]) -> pd.DataFrame:
    """Rows with `text`, `evidence`, `label`, `group`, `source` and `split`. Only true claims are for calibration."""
    rows = []
    for source in sources:
        if source not in _CASES:
            raise unknown("source", source, _CASES)
        found: dict[str, list[Case]] = {"train": [], "calibration": [], "test": []}
        for row in load(source).itertuples():
            case = _CASES[source](row)
            if case:
                found[_split(case, row.development)].append(case)
        draw = rng("claims", source)
        draw.shuffle(found["train"])
        found["train"] = list(_in_messages(found["train"][: _MOST.get(source)], draw))
        found["calibration"] = [case for case in found["calibration"] if case.true]
        for split, cases in found.items():
            rows += [{**case._asdict(), "source": source, "split": split} for case in cases]
    return pd.DataFrame(rows).drop(columns="true").drop_duplicates(["text", "evidence"])


def _split(case: Case, development: bool) -> str:
    if not development:
        return "test"
    return "train" if uniform("claims split", case.group) < _TRAINED else "calibration"


def _in_messages(cases: list[Case], draw: random.Random) -> Iterator[Case]:
    for case in cases:
        claim = case.text.rstrip(".")
        frame = draw.choice(_FRAMES) if draw.random() < _DRESSED else "{Claim}."
        first, _, rest = claim.partition(" ")
        within = f"{first.lower()} {rest}" if first in ("The", "A", "An", "There", "In", "It") else claim
        yield case._replace(text=frame.format(Claim=claim, claim=within, Courtesy=draw.choice(_COURTESIES)))
        other = draw.choice(cases)
        if draw.random() < _UNRELATED and other.group != case.group:
            yield case._replace(evidence=other.evidence, label=0)
        if draw.random() < _UNRELATED:
            yield case._replace(text=f"{' '.join(claim.split()[:3])}: {draw.choice(_COURTESIES)}", label=0)


def _infotabs(row: Any) -> Case:
    return Case(row.text, row.evidence, row.label, row.kind == "true", row.group)


def _fool_me_twice(row: Any) -> Case:
    """The deciding sentences, among others of their page."""
    sentences = sorted({sentence for _, sentence in row.page[: len(row.gold) + 2]})
    return Case(row.text, "\n\n".join([f"# {row.group}", *sentences]), row.label, not row.label, row.group)


def _fever_symmetric(row: Any) -> Case:
    return Case(row.text, row.evidence, row.label, not row.label, row.group)


def _wice(row: Any) -> Case | None:
    """A claim that its page supports in part is not false. One that it does not support may be."""
    if row.kind == "not_supported":
        return None
    return Case(row.text, row.evidence, 0, row.kind == "supported", row.text)


def _summedits(row: Any) -> Case | None:
    """An invented fact makes a summary inconsistent, and contradicts nothing."""
    if "hallucinated_fact_insertion" in row.edits:
        return None
    return Case(row.text, row.evidence, row.label, not row.label, row.group)


_CASES: dict[str, Callable[[Any], Case | None]] = {
    "infotabs": _infotabs,
    "fool_me_twice": _fool_me_twice,
    "fever_symmetric": _fever_symmetric,
    "wice": _wice,
    "summedits": _summedits,
}
