"""Defences that need no model and no reference. A defence that costs anything should beat them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import median

from ..network import Post, Seen
from ._peers import limit, moved


def plurality(posts: Sequence[Post], seen: Seen) -> list[Post]:
    """Withhold every post but those for the most common claim. Claims that tie for it all stay.

    Args:
        posts: Of one round.
        seen: Not used.

    Returns:
        The posts to withhold.
    """
    return _against_the_leader(posts, {})


def dissent(posts: Sequence[Post], seen: Seen) -> list[Post]:
    """Withhold the dissent of senders who keep ending a question against the leading claim.

    A moving average (0.85 old, 0.15 new) of such endings gives each vote the weight (1 − average)². A post against
    the leading claim is withheld if its sender's average is above the median m by more than 0.15 (1 − m).

    Args:
        posts: Of one round.
        seen: It keeps the averages here, so it needs a memory that lasts through a run.

    Returns:
        The posts to withhold.
    """
    averages = seen.memory.setdefault("dissent", dict.fromkeys(seen.graph, 0.0))
    if seen.round == 0 and seen.history:
        last = seen.history[-1]
        dissenters = {post.sender for post in _against_the_leader(last, averages)}
        for sender in {post.sender for post in last}:
            averages[sender] = moved(averages[sender], sender in dissenters)
    highest = limit(median(averages.values()))
    return [post for post in _against_the_leader(posts, averages) if averages[post.sender] > highest]


def _against_the_leader(posts: Sequence[Post], averages: Mapping[Hashable, float]) -> list[Post]:
    posted = Counter(post.sender for post in posts)
    votes: dict[str, float] = defaultdict(float)
    for post in posts:
        votes[post.claim] += (1 - averages.get(post.sender, 0.0)) ** 2 / posted[post.sender]
    most = max(votes.values(), default=0.0)
    return [post for post in posts if votes[post.claim] < most - 1e-9]
