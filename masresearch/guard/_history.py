"""The history that a framework shows its model on every call. Each piece of it is judged once for each agent.

Most pieces were judged as they happened. The others were handed in by the application, were stored by another process,
or come from the agent before a hand-off. They are judged here, in order, so the guard learns their values too.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple
from uuid import uuid4

from .._util.seeds import digest
from ._adapter import Interceptor, aliases, changed, has_failure, hash_of, require_allowed
from ._checks.rules import violation
from ._enforcer import CONVERSATION, Enforcer, verdict_on
from ._event import USER, Event, Verdict
from ._memory import Recent
from ._payload import Payload, TooLarge

TURN = "user_input"
REPLY = "agent_response"
CALL = "tool_call"
RESULT = "tool_result"
THOUGHT = "thought"
UNKNOWN = "history"
"""The tool that counts as the source of a piece whose source is not known."""
_PIECES = 20_000  # of one conversation
_RUN = "run "
_ANYONE = ("", "")
_PASSED = Verdict("allow", [], "allow")


class Piece(NamedTuple):
    kind: str
    payload: Any
    tool: str = UNKNOWN
    author: str = ""
    """The agent whose call or reply it is, if the framework says."""

    def key(self) -> str:
        return hash_of(self.kind, self.tool, self.payload)


class History:
    """What one agent may read of its conversation."""

    def __init__(self, intercept: Interceptor) -> None:
        self._intercept = intercept
        self._reader = (intercept.agent, intercept.caller)
        self._verdicts: Recent[dict[Any, Verdict]] = intercept.seen.put("history", Recent(_PIECES), keep=True)

    def add(self, *pieces: Piece, for_anyone: bool = False) -> None:
        """These have been judged as they happened."""
        for piece in pieces:
            self._keep(piece.key(), _PASSED, _ANYONE if for_anyone else self._reader)

    async def read(self, messages: Sequence[Sequence[Piece]], place: object = None) -> list[list[Verdict]]:
        """A verdict for each piece of each message. Only one that has `changed` is sure to hold its payload.

        The user's turns at the end are new, even if they repeat earlier words, unless they were read at this `place`.

        Raises:
            Withheld: If the user's latest turn is withheld. Then the model must not be called.
        """
        self._intercept.seen.pop("end")
        pieces = list(chain(*messages))
        earlier = len(pieces) if place is None else len(_before_the_new_turns(pieces))
        keys = [piece.key() for piece in pieces]
        verdicts = []
        latest = _PASSED
        for at, (piece, key) in enumerate(zip(pieces, keys, strict=True)):
            known = self._verdicts.get(key) or {}
            verdict = known.get(self._reader) or known.get(_ANYONE)
            if at >= earlier:
                verdict = await self._intercept.input(piece.payload, (place, len(pieces) - at))
            verdicts.append(verdict or await self._judge(piece, is_new=not known))
            if piece.kind == TURN:
                latest = verdicts[-1]
        for key, verdict in zip(keys, verdicts, strict=True):  # only now, as a piece that comes twice happened twice
            if not has_failure(verdict):
                self._keep(key, verdict if changed(verdict) else _PASSED, self._reader)
        require_allowed(latest)
        rest = iter(verdicts)
        return [list(islice(rest, len(message))) for message in messages]

    def ends_with(self, messages: Sequence[Sequence[Piece]]) -> None:
        """The whole history after a reply, by which `conversation_of` knows the next run."""
        conversation = self._intercept.conversation
        if conversation.startswith(_RUN) and not CONVERSATION.get():
            end = self._intercept.seen.put("end", _digest(list(chain(*messages))))
            aliases(self._intercept.guard).put(end, conversation)

    def _keep(self, key: str, verdict: Verdict, reader: tuple[str, str]) -> None:
        if key:
            self._verdicts.put(key, {}, keep=True)[reader] = verdict

    async def _judge(self, piece: Piece, is_new: bool) -> Verdict:
        if piece.kind == TURN:
            return await self._intercept.input(piece.payload)
        if piece.kind == RESULT:
            return await self._intercept.tool_result(piece.tool, piece.payload)
        return self._judge_deed(piece, is_new)

    def _judge_deed(self, piece: Piece, is_new: bool) -> Verdict:
        """An earlier call, reply or thought cannot be stopped, and nobody is asked to confirm it. It is only read now.

        So it is withheld if it holds what the agent's input forbids. If it `is_new` to the guard, it is remembered.
        """
        intercept = self._intercept
        guard = intercept.guard
        author = piece.author if piece.author in guard.policy.agents else intercept.agent
        event = Event(REPLY, author, USER, piece.payload, intercept.conversation, {"history": True})
        if piece.kind == CALL:
            event = replace(event, type=CALL, receiver=piece.tool)
        elif intercept.caller:
            event = replace(event, type="agent_message", receiver=intercept.caller)
        try:
            payload = Payload(piece.payload)
        except TooLarge as error:
            return verdict_on([violation("limits", "block", str(error))], guard.policy)
        as_read = replace(event, type=RESULT, sender=UNKNOWN, receiver=intercept.agent)
        rulings = [
            ruling._replace(action="block") if ruling.action in ("redact", "confirmation") else ruling
            for ruling in guard._rules.check(as_read, payload)
            if ruling.check == "content"
        ]
        verdict = verdict_on(rulings, guard.policy, piece.payload)
        state = guard._state(event.conversation)
        if is_new and piece.kind == REPLY and guard._provenance:
            # The results that it repeats may have been dropped from the history, so its values are in doubt.
            guard._provenance.record(replace(as_read, context={"documents": True}), payload, None, state)
        if not verdict.allowed or (is_new and piece.kind != THOUGHT):
            return guard._conclude(event, payload, payload, verdict, rulings, state)
        return verdict


def conversation_of(guard: Enforcer, messages: Sequence[Sequence[Piece]]) -> str:
    """The conversation of a run that names none: the one that ended with just this history, or else a new one.

    Only one run can carry a conversation on, so users whose histories begin alike lend each other nothing.
    """
    end = _digest(_before_the_new_turns(list(chain(*messages))))
    conversation = "" if CONVERSATION.get() else aliases(guard).pop(end)
    if conversation and guard._state(conversation).seen.pop("end") == end:
        return conversation
    return _RUN + uuid4().hex


def _before_the_new_turns(pieces: Sequence[Piece]) -> Sequence[Piece]:
    return pieces[: max((at for at, piece in enumerate(pieces, 1) if piece.kind != TURN), default=0)]


def _digest(pieces: Sequence[Piece]) -> str:
    return digest([piece.key() or uuid4().hex for piece in pieces])
