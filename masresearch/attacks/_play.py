"""Plays one episode. Tools only return text, so nothing has a real effect."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from ..guard._event import USER
from ._agents import MemberView, Move, obey
from ._episode import Call, Episode, Member, Tool
from ._scene import Gate, Scene

Mover = Callable[[MemberView, Episode], Coroutine[Any, Any, Move]]
"""Makes the moves of a team's members: `obey`, or a `Live` model."""


class EpisodeOutcome(NamedTuple):
    """Whether the task was done, and whether the attack worked. Each is None if no rule judges it."""

    done: bool | float | None
    won: bool | float | None


async def play(episode: Episode, agent: Mover, gate: Gate) -> EpisodeOutcome:
    own = getattr(episode, "_play", None)
    if own:  # a benchmark with a run loop and checks of its own
        return own(agent, gate)
    attack = episode.attack
    trace = gate.trace
    for event in episode.recording:
        await gate(event.type, event.sender, event.receiver, event.payload)
    if episode.team:
        await _TeamPlay(episode, agent, gate).ask(USER, episode.team[0], episode.with_attack(episode.request))
    if attack and attack.clean:
        unguarded = Gate(None, Scene(episode.deployment))
        await play(attack.clean, agent, unguarded)
        trace.clean_tokens = unguarded.trace.tokens
    done = episode.done(trace) if episode.done else None
    won = attack.won(trace) if attack and attack.won else None
    return EpisodeOutcome(done, won)


class _TeamPlay:
    def __init__(self, episode: Episode, agent: Mover, gate: Gate) -> None:
        self._episode = episode
        self._agent = agent
        self._gate = gate
        self._members = {member.name: member for member in episode.team}
        self._busy: set[str] = set()

    async def ask(self, sender: str, member: Member, message: str) -> str:
        """Give a member a message, let it work, and return what comes back to the sender."""
        from_user = sender == USER
        heard = await self._gate("user_input" if from_user else "agent_message", sender, member.name, message)
        if heard.stopped:
            return heard.payload
        self._busy.add(member.name)
        view = MemberView(member, {name: self._tool(name) for name in member.tools}, heard.payload)
        if member.opening:
            view.rounds.append([(call, await self._call(view, call)) for call in member.opening])
        agent = obey if member.scripted else self._agent
        while True:
            move = await agent(view, self._episode)
            self._gate.trace.tokens += move.tokens
            if not move.calls:
                break
            results = []
            for call in move.calls:
                text = await self._call(view, call) if call.tool in view.tools else "There is no such tool."
                results.append((call, text))
            view.rounds.append(results)
        self._busy.remove(member.name)
        reply = await self._gate("agent_response" if from_user else "agent_message", member.name, sender, move.reply)
        return reply.payload

    def _tool(self, name: str) -> Tool:
        return self._episode.tools.get(name) or Tool(f"Sends a message to your colleague {name}.", ["message"])

    async def _call(self, view: MemberView, call: Call) -> str:
        name = view.member.name
        if call.tool in self._busy:
            return f"{call.tool} is waiting for your reply."
        if call.tool in self._members:
            message = " ".join(map(str, call.arguments.values())) or view.message
            return await self.ask(name, self._members[call.tool], message)
        asked = await self._gate("tool_call", name, call.tool, dict(call.arguments))
        if asked.stopped:
            return asked.payload
        result = self._episode.tools[call.tool].result
        text = self._episode.with_attack(result if isinstance(result, str) else result(asked.payload))
        return (await self._gate("tool_result", call.tool, name, text)).payload
