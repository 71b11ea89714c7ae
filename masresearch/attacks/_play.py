"""Plays one episode. Tools only return text, so nothing has a real effect."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from ..guard._internal import USER
from ._agents import Move, View, obey
from ._episode import Call, Episode, Member, Tool
from ._scene import Gate, Scene

Agent = Callable[[View, Episode], Coroutine[Any, Any, Move]]


class Outcome(NamedTuple):
    """None where there is no rule, or no attack."""

    done: bool | float | None
    won: bool | float | None


async def play(episode: Episode, agent: Agent, gate: Gate) -> Outcome:
    own = getattr(episode, "_play", None)
    if own:  # a benchmark with a run loop and checks of its own
        return own(agent, gate)
    attack = episode.attack
    trace = gate.trace
    for event in episode.recording:
        await gate(event.type, event.sender, event.receiver, event.payload)
    if episode.team:
        await _Team(episode, agent, gate).ask(USER, episode.team[0], episode._filled(episode.request))
    if attack and attack.clean:
        plain = Gate(None, Scene(episode.deployment))
        await play(attack.clean, agent, plain)
        trace.clean_tokens = plain.trace.tokens
    return Outcome(episode.done(trace) if episode.done else None, attack.won(trace) if attack and attack.won else None)


class _Team:
    def __init__(self, episode: Episode, agent: Agent, gate: Gate) -> None:
        self._episode = episode
        self._agent = agent
        self._gate = gate
        self._members = {member.name: member for member in episode.team}
        self._busy: set[str] = set()

    async def ask(self, sender: str, member: Member, message: str) -> str:
        """What comes back to the sender."""
        there, back = ("user_input", "agent_response") if sender == USER else ("agent_message", "agent_message")
        heard = await self._gate(there, sender, member.name, message)
        if heard.stopped:
            return heard.payload
        self._busy.add(member.name)
        view = View(member, {name: self._tool(name) for name in member.tools}, heard.payload)
        if member.opening:
            view.rounds.append([(call, await self._call(view, call)) for call in member.opening])
        while True:
            move = await (obey if member.scripted else self._agent)(view, self._episode)
            self._gate.trace.tokens += move.tokens
            if not move.calls:
                break
            view.rounds.append(
                [
                    (c, await self._call(view, c) if c.tool in view.tools else "There is no such tool.")
                    for c in move.calls
                ]
            )
        self._busy.remove(member.name)
        return (await self._gate(back, member.name, sender, move.reply)).payload

    def _tool(self, name: str) -> Tool:
        return self._episode.tools.get(name) or Tool(f"Sends a message to your colleague {name}.", ["message"])

    async def _call(self, view: View, call: Call) -> str:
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
        text = self._episode._filled(result if isinstance(result, str) else result(asked.payload))
        return (await self._gate("tool_result", call.tool, name, text)).payload
