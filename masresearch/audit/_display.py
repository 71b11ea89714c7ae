"""A pipeline's stages in words, for a notebook."""

from collections.abc import Iterator
from typing import Any

from .._util.names import described


def stages_of(pipeline: Any) -> Iterator[tuple[str, str]]:
    committee = pipeline.committee
    if pipeline._light or committee:
        yield "1. Selection", _selection(pipeline)
    yield "2. Sentries", _sentries(pipeline)
    if committee:
        members = ", ".join(map(described, committee._members))
        auditors = f"{len(committee._auditors)} auditors ({members})"
        rule = described(committee.vote) if callable(committee.vote) else committee.vote
        cuts = " They cut false sentences too." if committee.sentences and committee.models else ""
        yield "3. Committee", f"{auditors} vote on withholding a message, by the rule: {rule}.{cuts}"
    else:
        yield "3. Committee", "None."
    if pipeline.reference:
        corrects = " Its version of a withheld claim is delivered." if pipeline.correct else ""
        yield "Reference", f"{len(pipeline.reference.passages):,} passages.{corrects}"
    has_peers = pipeline.peers and pipeline.remember
    yield "Peers", "Where nothing is proved, a suspect's dissent is withheld." if has_peers else "Off."
    rule = pipeline._isolation
    if rule:
        earliest = f"after {rule.questions_needed()} questions at the earliest"
        yield "Isolation", f"A sender who is often refuted is cut off, {earliest}, at a stated risk of {rule.risk:.1%}."
    else:
        yield "Isolation", "Off."


def _selection(pipeline: Any) -> str:
    way = "at random"
    if pipeline.selector:
        way = f"as {described(pipeline.selector)} chooses"
    elif pipeline.rank:
        way = f"{pipeline.explore:.0%} of them at random, and the rest by suspicion and centrality"
    if pipeline.budget == 1 and not pipeline.selector:
        return "Every agent may be audited."
    return f"Up to {pipeline.budget:.0%} of the agents are audited in a round, {way}."


def _sentries(pipeline: Any) -> str:
    panel = pipeline.panel
    if not panel:
        return "None."
    if not pipeline.sentries:
        functions = [panel] if callable(panel) else panel
        return f"Each audited message is read by {', '.join(map(described, functions))}."
    bases = ", ".join(dict.fromkeys(sentry.base for sentry in panel.pool))
    readers = f"{panel.size} of {len(panel.pool)} ({bases})"
    return f"{readers} read each audited message, and flag a score above {panel.threshold:.4f}."
