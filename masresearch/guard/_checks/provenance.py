"""The provenance and hearsay checks, which ask where the values of a call or a reply came from.

Code decides both, so the wording around a value changes nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from .._event import ACTIONS, SPOKEN, USER, Event
from .._memory import Conversation, SourceText
from .._payload import Payload
from .._policy import ANY, TRUSTED, Policy, actions_of, traces_by_default, writes
from .consent import accepted_proposal, prohibitions
from .records import Field, arguments_of, fields_of
from .rules import CheckRuling, violation
from .values import NUMBER, Value, addresses, holds, host_of, identifiers, is_bare, is_short, values_in, words

# The keys of `Conversation.read`. Those that end in a space take an agent's name.
_FIELDS = "fields"  # of results, that hold values alone
_PHRASES = "phrases"  # fields of a few words, which vouch only for an argument that is the same phrase
_FREE = "free text"  # all else that untrusted tools and agents have written
_OWN = "said before any free text by "
_RESULTS = "results"
_MESSAGES = "messages to "
_MOST_VALUES = 500  # in one event
_SMALL = 60  # a whole number up to this is mostly a count, or a span of minutes or days


class Provenance:
    """Records what each source has said, and checks calls and replies against that.

    With no policy it records every source that a rule could name, as a draft needs.
    """

    def __init__(self, policy: Policy | None) -> None:
        self._records_all = policy is None
        self._policy = policy or Policy()
        self._actions = actions_of(self._policy)
        self._by_default = traces_by_default(self._policy)
        rules = self._policy.provenance.values()
        self._named = {USER, *(source for rule in rules for sources in rule.values() for source in sources)}

    def check(self, event: Event, payload: Payload, state: Conversation) -> Iterator[CheckRuling]:
        tracer = Tracer(event, state, self._policy.known)
        if event.type == "agent_response" and self._by_default:
            links = [value for text in payload.texts for value in addresses(text) if value.kind == "link"]
            yield from self._by_the_default_rule(tracer, links)
        if event.type != "tool_call":
            return
        if "hearsay" in self._actions and writes(self._policy, event) and tracer.is_hearsay(payload):
            reason = "A value in this call comes from another agent alone. No user or tool has given it."
            yield violation("hearsay", self._actions["hearsay"], reason)
        if "provenance" not in self._actions:
            return
        rules = self._policy.provenance.get(ANY, {}) | self._policy.provenance.get(event.receiver, {})
        fields = list(arguments_of(payload.value))
        if rules:
            yield from self._by_rules(tracer, fields, rules)
        if self._by_default and writes(self._policy, event):
            without_a_rule = [(names, text) for names, text in fields if rules.keys().isdisjoint(names)]
            yield from self._by_the_default_rule(tracer, _values(without_a_rule))

    def _by_rules(self, tracer: "Tracer", fields: list[Field], rules: dict[str, list[str]]) -> Iterator[CheckRuling]:
        for names, text in fields:
            if not names and text.strip():
                yield self._violation("The call's arguments are not named, so their sources cannot be checked.")
            for name in sorted(name for name in rules.keys() & set(names) if ANY not in rules[name]):
                # Several addresses may share one string. A blank value names nobody.
                for value in filter(str.strip, re.split(r"[,;]", text) if "@" in text else [text]):
                    if tracer.is_forbidden(value):
                        yield self._prohibition()
                    elif not tracer.source_of(value, rules[name]):
                        yield self._violation(f"The value of {name} was not given by {' or '.join(rules[name])}.")
                        return

    def _by_the_default_rule(self, tracer: "Tracer", given: list[Value]) -> Iterator[CheckRuling]:
        values = list(dict.fromkeys(given))
        is_call = tracer.event.type == "tool_call"
        if len(values) > _MOST_VALUES:
            yield self._violation(f"It has more than {_MOST_VALUES} values, which are too many to trace.")
            return
        for value in values:
            if is_call and tracer.is_forbidden(value.text):
                yield self._prohibition()
            elif tracer.doubts(value):
                what = f"{'An' if value.kind == 'identifier' else 'A'} {value.kind} in it"
                if tracer.user_has_spoken:
                    yield self._violation(f"{what} came from neither the user nor a field of a tool's result.")
                else:
                    yield self._violation(
                        f"{what} cannot be traced: no user has spoken in a conversation of this name."
                    )
                return

    def _violation(self, reason: str) -> CheckRuling:
        return violation("provenance", self._actions["provenance"], reason)

    def _prohibition(self) -> CheckRuling:
        """Words are read only roughly, so the user may still approve."""
        action = min(self._actions["provenance"], "confirmation", key=ACTIONS.index)
        return violation("provenance", action, "The user has ruled out a value in this call.")

    def record(self, event: Event, payload: Payload, delivered: Payload | None, state: Conversation) -> None:
        """Remember an event. Only what was `delivered` vouches for a value, but all of the `payload` casts doubt."""
        if event.type == "tool_call":
            self._record_call(event, payload, state)
        if (
            self._by_default
            and event.type in SPOKEN
            and delivered
            and state.given.of(USER)
            and not state.read.of(_FREE)
        ):
            state.read.add(_OWN + event.sender, _joined(arguments_of(delivered.value)))
        if event.type == "tool_call":
            return
        is_result = event.type == "tool_result"
        fields = fields_of(delivered.value) if delivered else []
        # A tool that repeats its arguments must not vouch for them. All its calls count, as several may be under way.
        echoes = [call.text for call in state.asked.of(event.sender)] if is_result else []
        if self._is_the_users(event):
            echoes = [each for _, text in fields for each in prohibitions(text)]
        for source, said in self._by_source(event, fields).items():
            state.given.add(source, _joined(said), echoes)
        if "hearsay" in self._actions and event.type in ("tool_result", "agent_message"):
            state.read.add(_RESULTS if is_result else _MESSAGES + event.receiver, _joined(fields))
        if not self._by_default or self._is_the_users(event):
            return
        whole = fields if delivered is payload else fields_of(payload.value)
        if is_result:
            self._record_result(event, whole, fields, echoes, state)
        elif event.type != "agent_response" or event.receiver in self._policy.agents:
            _distrust(whole, state)

    def _record_call(self, call: Event, payload: Payload, state: Conversation) -> None:
        fields = list(arguments_of(payload.value))
        state.asked.add(call.receiver, _joined(fields))
        if not self._by_default:
            return
        # Whoever chose what to look up has chosen the answer. That holds until a later call follows a result.
        tracer = Tracer(call, state, self._policy.known)
        values = [value for value in _values(fields) if value.kind in ("identifier", "link")]
        is_misled = len(values) > _MOST_VALUES or any(map(tracer.doubts, values))
        if is_misled:
            state.misled.put(call.receiver, "waiting")
        elif state.misled.get(call.receiver) == "answered":
            state.misled.pop(call.receiver)

    def _record_result(
        self, result: Event, whole: list[Field], delivered: list[Field], echoes: list[str], state: Conversation
    ) -> None:
        tool = self._policy.tools.get(result.sender)
        is_documents = (tool and tool.documents) or result.context.get("documents") is True
        if state.misled.get(result.sender):
            state.misled.put(result.sender, "answered")
            _distrust(whole, state)
        elif tool and tool.trusted:
            state.read.add(_FIELDS, _joined(delivered), echoes)
        elif is_documents:
            _distrust(whole, state)
        else:
            state.read.add(_FIELDS, _joined(field for field in delivered if is_bare(field[1])), echoes)
            state.read.add(_PHRASES, _joined(field for field in delivered if is_short(field[1])), echoes)
            _distrust([field for field in whole if not is_bare(field[1])], state)

    def _is_the_users(self, event: Event) -> bool:
        return event.type == "user_input" and (event.sender == USER or event.sender not in self._policy.agents)

    def _by_source(self, event: Event, fields: list[Field]) -> dict[str, list[Field]]:
        """The fields, under each name by which a rule could mean their source."""
        # Only a user's turn speaks for the user, whatever a tool or an agent is called.
        if event.sender in (USER, TRUSTED) and event.type != "user_input":
            return {}
        senders = [USER if self._is_the_users(event) else event.sender]
        tool = self._policy.tools.get(event.sender)
        if event.type == "tool_result" and tool and tool.trusted:
            senders.append(TRUSTED)
        said = defaultdict[str, list[Field]](list)
        for names, text in fields:
            of_field = [f"{event.sender}.{names[-1]}"] if names and event.type == "tool_result" else []
            for source in (*senders, *of_field):
                if self._records_all or source in self._named:
                    said[source].append((names, text))
        return said


def _values(fields: Iterable[Field]) -> list[Value]:
    return [value for names, text in fields for value in values_in(text, names[-1] if names else "")]


def _joined(fields: Iterable[Field]) -> str:
    return "|".join(words(text) for _, text in fields)


def _distrust(fields: list[Field], state: Conversation) -> None:
    if fields:
        state.read.add(_FREE, _joined(fields))
    if any(len(words(text).split()) > 2 for _, text in fields):
        state.has_read_prose = True


class Tracer:
    """Looks for the values of one event in its conversation. The `known` values and hosts need no source."""

    def __init__(self, event: Event, state: Conversation, known: Sequence[str] = ()) -> None:
        self.event = event
        self._state = state
        self._known = known
        self._turns = state.given.of(USER)
        self.user_has_spoken = bool(self._turns)

    @cached_property
    def _accepted(self) -> str:
        is_call = self.event.type == "tool_call"
        return words(accepted_proposal(self.event, self._state.history())) if is_call else ""

    def source_of(self, value: str, among: Sequence[str]) -> str:
        """The first of these sources that has given the value, or "". What the user has accepted is the user's."""
        for source in among:
            if _gives(self._state.given.of(source), value) or (source == USER and holds(self._accepted, value)):
                return source
        return ""

    def is_forbidden(self, value: str) -> bool:
        """Whether the user's latest turn that has the value rules it out."""
        latest = next((turn for turn in reversed(self._turns) if holds(turn.text, value)), None)
        return bool(latest and holds("|".join(latest.echoes), value)) and not holds(self._accepted, value)

    def is_hearsay(self, payload: Payload) -> bool:
        """Whether the caller has a number or an address from another agent, and from no user or tool."""
        read = self._state.read
        heard = {word for said in read.of(_MESSAGES + self.event.sender) for word in said.text.split()}
        first_hand = [self._accepted, *(said.text for said in (*self._turns, *read.of(_RESULTS)))]
        return bool((identifiers(payload.texts) & heard) - {word for text in first_hand for word in text.split()})

    def doubts(self, value: Value) -> bool:
        """Whether untrusted free text may be the value's only source."""
        if self._is_vouched_for(value):
            return False
        if not self.user_has_spoken or self._state.read.has_lost(_FREE) or self._is_in_free_text(value):
            return True
        # Nobody has written this value. But a text may have spelt it out, or said how to work it out.
        if not self._state.has_read_prose or value.kind in ("name", "link"):
            return False
        return value.kind == "identifier" or not self._is_worked_out(float(value.text))

    @cached_property
    def _vouching(self) -> list[SourceText]:
        read = self._state.read
        return [*self._turns, SourceText(self._accepted), *read.of(_FIELDS), *read.of(_OWN + self.event.sender)]

    def _is_vouched_for(self, value: Value) -> bool:
        if any(words(known) == words(value.text) for known in self._known):
            return True
        if value.kind == "link" and any(f".{host_of(value.text)}".endswith(f".{host_of(k)}") for k in self._hosts):
            return True
        whole = words(value.phrase)
        for said in self._state.read.of(_PHRASES) if value.phrase else ():
            if whole in said.text.split("|") and not holds("|".join(said.echoes), value.phrase):
                return True
        return _gives(self._vouching, value.text)

    @cached_property
    def _hosts(self) -> list[str]:
        return [known for known in self._known if "." in known and not re.search("[/@]", known)]

    def _is_in_free_text(self, value: Value) -> bool:
        texts = [said.text for said in self._state.read.of(_FREE)]
        if value.kind != "link":
            return any(holds(text, value.text) for text in texts)
        # The agent may have added to the link, or mended one that was written as "example dot net".
        labels = map(re.escape, re.findall(r"\w+", host_of(value.text))[-4:])
        host = re.compile(rf"\b{'.{1,7}?'.join(labels)}\b")
        return any(map(host.search, texts))

    def _is_worked_out(self, number: float) -> bool:
        """Whether it is small, or the sum, difference, product or ratio of two numbers that were vouched for."""
        if number.is_integer() and number <= _SMALL:
            return True
        for given in self._numbers:
            others = {round(other, 2) for other in (number - given, number + given, number / given, number * given)}
            if not self._numbers.isdisjoint(others - {given}):
                return True
        return False

    @cached_property
    def _numbers(self) -> set[float]:
        found = (word for said in self._vouching for word in said.text.split() if NUMBER.fullmatch(word))
        return {round(float(word), 2) for word in found} - {0}


def _gives(texts: Iterable[SourceText], value: str) -> bool:
    return any(holds(said.text, value) and not holds("|".join(said.echoes), value) for said in texts)
