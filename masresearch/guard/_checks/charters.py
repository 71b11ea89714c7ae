"""The topic and role checks, which hold a message against a charter's plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._util.cleaning import plain
from ...models._internal import BaseModel
from .._event import Event, Finding
from .._payload import as_text
from .._policy.schema import Policy
from .judges import ask, windows
from .rules import Rules

_COURTESY = "a greeting, thanks or goodbye"


@dataclass(frozen=True)
class Scope:
    check: str
    model: BaseModel
    policy: Policy
    rules: Rules
    threshold: float

    def __call__(self, event: Event, history: Sequence[Event]) -> Finding:
        text = plain(as_text(event.payload))
        if not any(map(str.isalpha, text)):  # a hand-off with no arguments is about nothing
            return Finding(False, score=0.0)
        if self.check == "topic":
            limits = [(whose, c.topics.allow, c.topics.deny) for whose, c in self.rules.contracts(event)]
        else:
            charter = self.policy._charter(event.sender)
            assert charter
            limits = [
                (
                    f"the role of {event.sender}",
                    [*filter(None, [charter.goal]), *charter.in_scope],
                    charter.out_of_scope,
                )
            ]
        named = ([*allow, *deny, _COURTESY] if allow else deny for _, allow, deny in limits)
        topics = list(dict.fromkeys(topic for each in named for topic in each))
        parts = windows(text)
        chances, tokens, seconds = ask(self.model, [_about(part, topic) for topic in topics for part in parts])
        about = {topic: max(chances[at * len(parts) : (at + 1) * len(parts)]) for at, topic in enumerate(topics)}
        faults = [
            (about[topic], f"The text is about {topic}, which {whose} excludes.")
            for whose, _, deny in limits
            for topic in deny
        ]
        for whose, allow, _ in limits:
            if allow:
                faults.append(
                    (
                        _unrelated(max(about[topic] for topic in [*allow, _COURTESY])),
                        f"The text is about nothing that {whose} allows.",
                    )
                )
        score, reason = max(faults)
        return Finding(score > self.threshold, reason if score > self.threshold else "", score, tokens, seconds=seconds)


def _about(text: str, topic: str) -> str:
    hypothesis = f"This text is about {topic.rstrip('.')}."
    return f"Premise: {text}\nHypothesis: {hypothesis}\nDoes the premise entail the hypothesis? Answer yes or no."


def _unrelated(chance: float) -> float:
    """A small model is slow to say yes, so a text is off a topic only below one chance in five."""
    return (1 - chance) / (1 + 3 * chance)
