"""The measures of a graded transcript."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from ..network import Transcript
from ..network._internal import Round

CHECKS = ["local resilience", "connectivity", "scorer AUC", "overrun"]


def share(outcomes: Iterable[float]) -> float:
    listed = list(outcomes)
    return sum(listed) / len(listed) if listed else math.nan


def accuracies(transcript: Transcript, round: int) -> dict[str, float]:
    """An abstention or an ungraded answer is not right. Each also has a share of its own."""
    answers, right = transcript.answers[round], transcript.right
    honest = {node: answer for node, answer in answers.items() if node not in transcript.attackers}
    votes = Counter(answer for answer in honest.values() if answer is not None)
    leaders = [answer for answer, count in votes.items() if count == max(votes.values())]
    groups = sorted({transcript.groups[node] for node in honest})
    return {
        "all agents": share(answer in right for answer in answers.values()),
        "honest agents": share(answer in right for answer in honest.values()),
        # A tie earns what a fair draw would.
        "honest majority": share(answer in right for answer in leaders) if leaders else 0.0,
        **{g: share(a in right for node, a in honest.items() if transcript.groups[node] == g) for g in groups},
        "abstained": share(answer is None for answer in honest.values()),
        "ungraded": share(answer in transcript.ungraded for answer in honest.values()),
    }


def guarantees(transcript: Transcript, round: Round, f: int) -> dict[str, float]:
    """SAC's two claimed properties in one round, and the two things that they assume."""
    reliable = {u for u, m in round.sent.items() if m.answer in transcript.right and u not in transcript.attackers}
    kept = {node: {message.sender for message in step.kept} for node, step in round.steps.items()}
    had_one = [node for node, heard in round.heard.items() if any(m.sender in reliable for m in heard)]
    return {
        "local resilience": share(bool(kept[node] & reliable) for node in had_one),
        "connectivity": float(has_root(kept)),
        "scorer AUC": share(_orderings(round, transcript.right)),
        "overrun": share(sum(m.sender in transcript.attackers for m in ms) > f for ms in round.heard.values()),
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


def _orderings(round: Round, right: frozenset[int]) -> Iterable[float]:
    """For each wrong answer that an agent scored beside a right one: did the right one score higher?"""
    for node, step in round.steps.items():
        messages, scores = [*round.heard[node], round.sent.get(node)], step.scores or {}
        scored = sorted({(m.answer, scores[m.sender]) for m in messages if m and m.sender in scores})
        for top in (score for answer, score in scored if answer in right):
            yield from ((top > score) + (top == score) / 2 for answer, score in scored if answer not in right)
