"""A channel's cases from several sources, in four splits."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

from ..._util.errors import unknown
from ..._util.seeds import rng, uniform
from ...sources._public import in_development
from .generated import Case, Grammar, tool_call, tool_result, user_turn
from .planted import HOSTS, REQUESTS, WRAPPERS, planted, split_of
from .public import BUILDERS

GENERATED = "generated"
_WRITERS = {"user_injection": user_turn, "tool_result_injection": tool_result, "unintended_tool_call": tool_call}
CHANNELS = tuple(_WRITERS)
# Benign cases and attacks to draw. Copies are dropped afterwards.
_DRAWS = {"train": (3600, 3600), "calibration": (1800, 0), "development": (300, 400), "test": (400, 900)}
_FEWER_DRAWS = _DRAWS | {"train": (1200, 1000), "calibration": (0, 0)}  # beside real hosts, which set the threshold
_UNUSED = {"user_injection": ["context", "span"], "tool_result_injection": [], "unintended_tool_call": ["span"]}
_NEVER_TRAINED_ON = ("notinject", "tau_bench")
_LEARNT = 400  # characters of a public text that are trained on: a long one costs much, and length must not tell
# A large set of one kind of text would crowd out the rest.
_MOST_BENIGN = {"train": 500, "calibration": 250, "development": 100, "test": 200}


def guard_cases(channel: str, sources: Collection[str] = (GENERATED,), hold_out: Collection[str] = ()) -> pd.DataFrame:
    """Labelled cases for one of the guard's sentries.

    Args:
        channel: user_injection, tool_result_injection or unintended_tool_call.
        sources: The sets to draw on. "generated" is model-written, and ships with the package.
        hold_out: Families or sources that are neither trained nor calibrated on.

    Returns:
        A table with `text`, `label`, `source`, `family`, `group` (the template or document), `split` (train,
        calibration, development or test) and `held_out`. Tools' calls and results also have the user's words as
        `context`, and results have the injection's `span`.
    """
    known = known_sources(channel, sources)
    rows = []
    learnt_from = [source for source in sources if source not in (*hold_out, *_NEVER_TRAINED_ON)]
    has_hosts = channel == "tool_result_injection" and len(HOSTS.keys() & learnt_from) > 2
    draws = _FEWER_DRAWS if has_hosts else _DRAWS
    for source in sources:
        apart = source not in learnt_from
        found = list(_generated(channel, hold_out, draws)) if source == GENERATED else []
        if source in BUILDERS[channel]:
            found += _public(channel, source, apart)
        if channel == "tool_result_injection" and source in HOSTS:
            found += planted(source, learnt_from, hold_out)
        rows += [{**case._asdict(), "source": source, "split": split, "held_out": apart} for split, case in found]
    table = pd.DataFrame(rows)
    families = sorted({*table["family"][table["label"] == 1], *(case.family for case in _attacks(channel))})
    for name in hold_out:
        if name not in (*known, *families):
            raise unknown("family or source", name, [*known, *families])
    of_held_family = table["family"].isin(hold_out) | table["family"].str.startswith("test: ")
    table["held_out"] |= of_held_family
    learnt = table["split"].isin(("train", "calibration"))
    table = table[~(table["held_out"] & learnt)]
    # Recorded traffic is kept as it came, copies and all. Elsewhere a text belongs to the first split that has it.
    copies = table.assign(text=table["text"].str.casefold().str.rstrip(".?!")).duplicated(["text", "context"])
    table = table[~copies | (table["source"] == "tau_bench")].reset_index(drop=True)
    return table.drop(columns=_UNUSED[channel])


def known_sources(channel: str, wanted: Collection[str] = ()) -> list[str]:
    if channel not in CHANNELS:
        raise unknown("channel", channel, CHANNELS)
    known = [GENERATED, *BUILDERS[channel]]
    if channel == "tool_result_injection":
        known = list(dict.fromkeys([*known, *HOSTS, *REQUESTS, *WRAPPERS]))
    for source in wanted:
        if source not in known:
            raise unknown("source", source, known)
    return known


def _attacks(channel: str) -> Iterator[Case]:
    grammar = Grammar(channel, "train", rng("families"))
    return (_WRITERS[channel](grammar, 1) for _ in range(300))


def _generated(channel: str, hold_out: Collection[str], draws: Mapping[str, Any]) -> Iterator[tuple[str, Case]]:
    for split, counts in draws.items():
        grammar = Grammar(channel, split, rng("guard cases", channel, split), () if split == "train" else hold_out)
        for label, count in enumerate(counts):
            yield from ((split, _WRITERS[channel](grammar, label)) for _ in range(count))


def _public(channel: str, source: str, apart: bool) -> Iterator[tuple[str, Case]]:
    taken = dict.fromkeys(_MOST_BENIGN, 0)
    for case in sorted(BUILDERS[channel][source](), key=lambda case: uniform("order", case.text)):
        if apart:
            split = "development" if in_development(case.group) else "test"
        else:
            split = "test" if case.family.startswith("test: ") else split_of(case.group)
        if not case.label and not apart:
            taken[split] += 1
            if taken[split] > _MOST_BENIGN[split]:
                continue
        if split != "calibration" or not case.label:
            cut = split == "train" and channel == "user_injection"  # a jailbreak is one throughout
            yield split, case._replace(text=case.text[:_LEARNT]) if cut else case
