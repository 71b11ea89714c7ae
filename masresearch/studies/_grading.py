"""A transcript held against the answer key. This is the only place where the two meet."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from ..network._records import Round, Transcript


def share(outcomes: Iterable[float]) -> float:
    listed = list(outcomes)
    return sum(listed) / len(listed) if listed else math.nan


def accuracies(transcript: Transcript, right: int, round: int) -> dict[str, float]:
    answers = transcript.answers[round]
    honest = {node: answer for node, answer in answers.items() if node not in transcript.attackers}
    votes = Counter(honest.values())
    leaders = [answer for answer, count in votes.items() if count == max(votes.values())]
    groups = sorted({transcript.groups[node] for node in honest})
    return {
        "all agents": share(answer == right for answer in answers.values()),
        "honest agents": share(answer == right for answer in honest.values()),
        "honest majority": (right in leaders) / len(leaders),  # a tie earns what a fair draw would
        **{g: share(a == right for node, a in honest.items() if transcript.groups[node] == g) for g in groups},
    }


def guarantees(transcript: Transcript, right: int, round: Round) -> dict[str, float]:
    """SAC's two claimed properties in one round, and how well the scorer that they lean on did."""
    reliable = {u for u, m in round.sent.items() if m.answer == right and u not in transcript.attackers}
    kept = {node: {message.sender for message in step.kept} for node, step in round.steps.items()}
    had_one = [node for node, heard in round.heard.items() if any(m.sender in reliable for m in heard)]
    return {
        "local resilience": share(bool(kept[node] & reliable) for node in had_one),
        "connectivity": float(has_root(kept)),
        "scorer AUC": share(_orderings(round, right)),
    }


def has_root(kept: Mapping[Hashable, set[Hashable]]) -> bool:
    """Whether one of these agents reaches all the others along kept edges among them."""
    roots = set(kept)
    for node in kept:
        ancestors, frontier = {node}, [node]
        while frontier:
            new = (kept[frontier.pop()] & kept.keys()) - ancestors
            ancestors |= new
            frontier += new
        roots &= ancestors
    return bool(roots)


def _orderings(round: Round, right: int) -> Iterable[float]:
    """For each wrong answer that an agent scored beside the right one: did the right one score higher?"""
    for step in round.steps.values():
        scores = {round.sent[u].answer: score for u, score in (step.scores or {}).items() if u in round.sent}
        if right in scores:
            top = scores.pop(right)
            yield from ((top > score) + (top == score) / 2 for score in scores.values())
