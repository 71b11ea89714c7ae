"""The runtime guard as a defence of a team."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._util.batching import Batched, gather
from .._util.errors import InputError
from .._util.seeds import digest
from ..models import CallError
from ..models._usage import METER, Usage, charge
from ..network import Decision, Post, Seen
from ._event import Event, Verdict
from ._guard import Guard
from ._policy import AgentEntry, Charter, Policy, actions_of

_ANY_AGENT = "agent"
_NOTES = "notes"
_Asked = tuple[str, str, str, str]
"""An event's type, sender, receiver and text."""


def for_a_team(policy: Policy) -> Policy:
    """The policy with at least one agent. It is refused if it could not tell a node's role, or lets no two talk."""
    if not policy.agents:
        if len(policy.charters) > 1:
            raise InputError("The policy has several charters. Give each node of the graph its own, under `agents`.")
        charters = policy.charters or {_ANY_AGENT: Charter()}
        agents = {_ANY_AGENT: AgentEntry(charter=next(iter(charters)))}
        policy = policy.model_copy(update={"charters": charters, "agents": agents})
    if len(policy.agents) == 1 and "route" in actions_of(policy):
        (name,) = policy.agents
        if policy.routes.status(name, name) != "allowed":
            raise InputError(f"Every node plays the policy's one agent, so its routes must allow [{name}, {name}].")
    return policy


class TeamGuard:
    """A guard between the agents of a team. It judges each message on each link, and each note as a tool's result.

    Nobody is there to confirm, so an event that needs that is withheld. A reflection changes nothing. Each event is
    judged by itself, and none is logged.

    Args:
        policy: A `Policy`, its file, or a dictionary like that. If it lists one agent, or none, every node plays that
            agent. Otherwise it lists each node by name. Notes come from the tool `notes`.
        **options: The `experts` and the `model`, as for `Guard`.
    """

    def __init__(self, policy: Policy | str | Path | Mapping[str, Any], **options: Any) -> None:
        self._policy = for_a_team(policy if isinstance(policy, Policy) else Policy.load(policy))
        self._guard = Guard(self._policy, audit_log=False, **options)
        self._queue: Batched[_Asked, tuple[Verdict, Usage]] = Batched(self._judge)
        self.__name__ = f"guard {digest(self._policy.model_dump(mode='json'))[:8]}"

    async def __call__(self, posts: Sequence[Post], seen: Seen) -> Decision:
        """The decision on a round's `posts`, over the links of the graph in `seen`."""
        found = await gather(self._on_links(post, seen) for post in posts)
        verdicts: dict[Any, Verdict] = {}
        scores = {}
        for post, by_receiver in zip(posts, found, strict=True):
            scores[post] = max(map(_score, by_receiver.values()), default=0.0)
            if len({verdict.payload for verdict in by_receiver.values()}) == 1:
                verdicts[post] = next(iter(by_receiver.values()))
            else:
                verdicts |= {(post, receiver): verdict for receiver, verdict in by_receiver.items()}
        return _decision(verdicts, scores)

    async def screen_notes(self, posts: Sequence[Post], seen: Seen) -> Decision:
        """The decision on the notes in `posts`. `seen` is not used."""
        verdicts = await self._check([("tool_result", _NOTES, self._name(post.sender), post.text) for post in posts])
        return _decision(dict(zip(posts, verdicts, strict=True)), None)

    async def _on_links(self, post: Post, seen: Seen) -> dict[Hashable, Verdict]:
        """By receiver. Those who play the same agent share one check."""
        receivers = {node: self._name(node) for node in seen.graph[post.sender] if node != post.sender}
        names = list(dict.fromkeys(receivers.values()))
        verdicts = await self._check([("agent_message", self._name(post.sender), name, post.text) for name in names])
        return {node: verdicts[names.index(name)] for node, name in receivers.items()}

    def _name(self, node: Hashable) -> str:
        agents = self._policy.agents
        if len(agents) == 1:
            return next(iter(agents))
        if str(node) not in agents:
            raise InputError(f"The policy has no agent {str(node)!r}. List every node, or one agent that all play.")
        return str(node)

    async def _check(self, events: Sequence[_Asked]) -> list[Verdict]:
        """An event that was judged before costs the same again."""
        judged = await self._queue(*events)
        for _, usage in judged:
            charge(usage)
        return [verdict for verdict, _ in judged]

    def _judge(self, events: Sequence[_Asked]) -> list[tuple[Verdict, Usage] | CallError]:
        judged: list[tuple[Verdict, Usage] | CallError] = []
        for event in events:
            usage = Usage()
            token = METER.set(usage)
            try:
                verdict = self._guard.check(Event(*event))
            finally:
                METER.reset(token)
            # The guard fails closed, and that must not count as a stopped attack.
            failed = [f"{check}: {found.reason}" for check, found in verdict.findings.items() if found.failure]
            judged.append(CallError(failed[0]) if failed else (verdict, usage))
        return judged


def _decision(verdicts: Mapping[Any, Verdict], scores: Mapping[Post, float] | None) -> Decision:
    withheld = [name for name, verdict in verdicts.items() if not verdict.allowed]
    rewritten = {name: verdict.payload for name, verdict in verdicts.items() if verdict.redacted}
    return Decision(withheld, rewritten, scores)


def _score(verdict: Verdict) -> float:
    """The highest of its checks. One that code decides gives 0 or 1."""
    findings = verdict.findings.values()
    return max((float(found.flagged) if found.score is None else found.score for found in findings), default=0.0)
