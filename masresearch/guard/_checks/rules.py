"""The checks that code decides: charter, route, capability, format, content and tool_change."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from ..._util.seeds import digest
from .._event import HEARD, MESSAGES, SPOKEN, USER, Action, Event, Finding, reads_a_resource
from .._memory import Recent
from .._payload import NOT_JSON, Payload, ambiguous, parsed
from .._policy import Contract, Policy, actions_of, charter_of
from .content import Content, own_finder

_MOST_TOOLS = 10_000


class CheckRuling(NamedTuple):
    """A check's finding, with the action that the policy takes on it."""

    check: str
    action: Action
    finding: Finding

    @property
    def reason(self) -> str:
        return f"{self.check}: {self.finding.reason}"


class UnreadableAnswer(ValueError):
    """An expert's answer is no verdict."""


def violation(check: str, action: Action, reason: str) -> CheckRuling:
    return CheckRuling(check, action, Finding(True, reason))


def failure(check: str, policy: Policy, error: BaseException) -> CheckRuling:
    """The ruling on a check that raised an error, or ran out of time."""
    if isinstance(error, TimeoutError):
        reason = f"The check did not finish in {policy.timeout_s:g} s."
        return CheckRuling(check, policy.on_timeout, Finding(False, reason, failure="timeout"))
    # An error's text may quote the payload, and reasons are shown to agents.
    cause = str(error) if isinstance(error, UnreadableAnswer) else type(error).__name__
    return CheckRuling(check, policy.on_error, Finding(False, f"The check failed ({cause}).", failure="error"))


class Rules:
    """Checks an event against the policy's charters and routes. It remembers nothing."""

    def __init__(self, policy: Policy, reads_masks: bool = False) -> None:
        self._policy = policy
        self._actions = actions_of(policy)
        charters = {name: charter_of(policy, name) for name in policy.agents}
        self._charters = {name: charter for name, charter in charters.items() if charter}
        own = {name: own_finder(k.patterns, k.values, policy.timeout_s) for name, k in policy.content_types.items()}
        self.content = Content(own, reads_masks)
        self._arguments = {
            name: Contract(schema=tool.json_schema)
            for name, tool in policy.tools.items()
            if tool.json_schema is not None
        }
        contracts = [contract for charter in policy.charters.values() for contract in (charter.input, charter.output)]
        self._validators = {
            id(contract): _validator(contract.json_schema, policy.timeout_s)
            for contract in (*contracts, *self._arguments.values())
            if contract.json_schema is not None
        }

    def agents(self, event: Event) -> list[tuple[str, str]]:
        """The agents of an event, each with the side of its charter that applies: input or output."""
        sides = [(event.sender, "output")] if event.type in SPOKEN else []
        # An agent cannot dodge a contract by calling its message a response, or a user's input.
        if event.type in HEARD or (event.type == "agent_response" and event.receiver in self._policy.agents):
            sides.append((event.receiver, "input"))
        if event.type == "user_input" and event.sender in self._policy.agents:
            sides.append((event.sender, "output"))
        if event.type in MESSAGES and USER not in self._policy.agents:  # a person needs no charter
            return [(name, side) for name, side in sides if name != USER]
        return sides

    def contracts(self, event: Event) -> list[tuple[str, Contract]]:
        """The contracts that apply to an event, each with its name in a reason."""
        known = ((name, side) for name, side in self.agents(event) if name in self._charters)
        return [(f"the {side} of {name}", getattr(self._charters[name], side)) for name, side in known]

    def forbidden(self, event: Event) -> set[str]:
        return {kind for _, contract in self.contracts(event) for kind in contract.forbidden_content}

    def check(self, event: Event, payload: Payload) -> Iterator[CheckRuling]:
        for name, _ in self.agents(event):
            if name not in self._charters:
                yield violation("charter", self._policy.missing_charter, f"{name} has no charter.")
        if "route" in self._actions and event.type in MESSAGES:
            yield from self._route(event)
        if "capability" in self._actions and event.type == "tool_call":
            yield from self._capability(event, agent=event.sender, tool=event.receiver)
        if "capability" in self._actions and event.type == "tool_registration":
            yield from self._capability(event, agent=event.receiver, tool=event.sender)
        if "format" in self._actions and event.type == "tool_call" and event.receiver in self._arguments:
            yield from self._contract(
                "format", payload, f"the call of {event.receiver}", self._arguments[event.receiver]
            )
        for whose, contract in self.contracts(event):
            if "format" in self._actions and event.type in MESSAGES:
                yield from self._contract("format", payload, whose, contract)
            if "content" in self._actions:
                yield from self._contract("content", payload, whose, contract)

    def _route(self, event: Event) -> Iterator[CheckRuling]:
        status = self._policy.routes.status(event.sender, event.receiver)
        if status != "allowed":
            action = self._actions["route"] if status == "blocked" else self._policy.routes.unlisted
            yield violation("route", action, f"The route from {event.sender} to {event.receiver} is {status}.")

    def _capability(self, event: Event, agent: str, tool: str) -> Iterator[CheckRuling]:
        charter = self._charters.get(agent)
        if charter and not (charter.may_call(tool) or reads_a_resource(event)):
            yield violation("capability", self._actions["capability"], f"{tool} is not a tool of {agent}.")

    def _contract(self, check: str, payload: Payload, whose: str, contract: Contract) -> Iterator[CheckRuling]:
        find_fault = self._format_fault if check == "format" else self._content_fault
        try:
            fault = find_fault(payload, contract)
        except Exception as error:  # a user's pattern has run too long, or a schema's `$ref` leads nowhere
            yield failure(check, self._policy, error)
            return
        if fault:
            yield violation(check, self._actions[check], f"{whose[0].upper()}{whose[1:]} {fault}.")

    def _content_fault(self, payload: Payload, contract: Contract) -> str:
        found = contract.forbidden_content and self.content.found(payload, contract.forbidden_content)
        return f"must not hold {', '.join(found)}" if found else ""

    def _format_fault(self, payload: Payload, contract: Contract) -> str:
        validator = self._validators.get(id(contract))
        value = payload.value
        formats = contract.formats or (["json"] if validator else ["text", "json"])
        may_be_text = isinstance(value, str) and "text" in formats
        if may_be_text and not validator:
            return ""
        if validator and ambiguous(value):
            return "must not repeat a key, or hold NaN or an infinity"
        data = parsed(value) if isinstance(value, str) else value
        if may_be_text and not isinstance(data, dict | list):
            return ""
        if "json" not in formats or data is NOT_JSON:
            return f"must be {' or '.join(formats)}"
        error = next(validator.iter_errors(data), None) if validator else None
        # The error's own message would quote the payload.
        return f"does not match its schema at {'/'.join(map(str, error.schema_path))}" if error else ""


def _validator(schema: dict[str, Any], seconds: float) -> Any:
    from jsonschema import (
        Draft202012Validator,
        ValidationError,
        validators,
    )  # slow to import where Jupyter is installed
    from referencing import Registry

    def pattern(validator: Any, wanted: str, value: Any, _: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not regex.search(wanted, value, timeout=seconds):
            yield ValidationError("It does not match the pattern.")

    with_time_limit = validators.extend(Draft202012Validator, {"pattern": pattern})
    # With a registry of its own, a validator fetches no `$ref` from the network.
    return with_time_limit(schema, registry=Registry())


class _Registration(NamedTuple):
    accepted: str = ""
    """The hash of the last registration that was accepted."""
    withheld: bool = False
    """Whether the latest registration was withheld."""


class Registrations:
    """What a guard remembers of each agent's tools, across conversations."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._action = actions_of(policy).get("tool_change")
        self._known = Recent[_Registration](_MOST_TOOLS)
        self.offered = Recent[str](_MOST_TOOLS)
        """For adapters: by agent and tool, the hash of a registration that has passed and needs no second look."""

    def check(self, event: Event, payload: Payload) -> Iterator[CheckRuling]:
        if event.type == "tool_registration" and self._action:
            entry = self._policy.tools.get(event.sender)
            expected = (entry and entry.sha256) or self._of(event.receiver, event.sender).accepted
            now = digest(payload.value)
            if expected and expected != now:
                yield violation("tool_change", self._action, f"{event.sender} has changed. Its sha256 is now {now}.")
        elif event.type == "tool_call" and self._of(event.sender, event.receiver).withheld:
            yield violation("registration", "block", f"The registration of {event.receiver} was withheld.")

    def record(self, event: Event, payload: Payload | None, rulings: list[CheckRuling], approved: bool) -> None:
        # A tool that is merely outside the charter is stopped at each call by that check, with that check's action.
        faults = {ruling.check for ruling in rulings if ruling.action in ("confirmation", "block")}
        if payload and (approved or faults <= {"capability", "charter"}):
            known = _Registration(digest(payload.value))
        else:
            known = self._of(event.receiver, event.sender)._replace(withheld=True)
        self._known.put((event.receiver, event.sender), known)

    def _of(self, agent: str, tool: str) -> _Registration:
        return self._known.get((agent, tool)) or _Registration()
