"""The checks that code decides: route, charter, capability, format and content."""

from collections.abc import Iterator
from typing import Any

from .._event import HEARD, MESSAGES, SPOKEN, USER, Action, Event, Finding, reads_a_resource
from .._payload import NOT_JSON, Payload, ambiguous, parsed
from .._policy.schema import Contract, Policy
from .content import Content, own_finders

Found = tuple[str, Action, Finding]


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator  # beside Jupyter, importing it takes seconds
    from referencing import Registry

    # With a registry of its own, a validator fetches no `$ref` from the network.
    return Draft202012Validator(schema, registry=Registry())


class Rules:
    def __init__(self, policy: Policy, reads_masks: bool = False) -> None:
        self._policy = policy
        self._actions = policy.checks
        self._charters = {name: charter for name in policy.agents if (charter := policy._charter(name))}
        own = {name: own_finders(k.patterns, k.values, policy.timeout_s) for name, k in policy.content_types.items()}
        self.content = Content(own, reads_masks)
        self._schemas = {
            id(contract): _validator(contract.json_schema)
            for charter in policy.charters.values()
            for contract in (charter.input, charter.output)
            if contract.json_schema is not None
        }

    def agents(self, event: Event) -> list[tuple[str, str]]:
        """The agents of an event, each with the side of its charter that applies."""
        sides = [(event.sender, "output")] if event.type in SPOKEN else []
        # An agent cannot dodge a receiver's contract by calling its message a response.
        if event.type in HEARD or (event.type == "agent_response" and event.receiver in self._policy.agents):
            sides.append((event.receiver, "input"))
        if event.type == "user_input" and event.sender in self._policy.agents:
            sides.append((event.sender, "output"))
        person = USER if event.type in MESSAGES and USER not in self._policy.agents else None
        return [(name, side) for name, side in sides if name != person]

    def contracts(self, event: Event) -> list[tuple[str, Contract]]:
        known = ((name, side) for name, side in self.agents(event) if name in self._charters)
        return [(f"the {side} of {name}", getattr(self._charters[name], side)) for name, side in known]

    def check(self, event: Event, payload: Payload) -> Iterator[Found]:
        policy = self._policy
        message = event.type in MESSAGES
        for name, _ in self.agents(event):
            if name not in self._charters:
                yield "charter", policy.missing_charter, Finding(True, f"{name} has no charter.")
        if (
            message
            and "route" in self._actions
            and (route := policy.routes.status(event.sender, event.receiver)) != "allowed"
        ):
            action = self._actions["route"] if route == "blocked" else policy.routes.unlisted
            yield "route", action, Finding(True, f"The route from {event.sender} to {event.receiver} is {route}.")
        if "capability" in self._actions and event.type in ("tool_call", "tool_registration"):
            agent, tool = (event.sender, event.receiver)[:: 1 if event.type == "tool_call" else -1]
            charter = self._charters.get(agent)
            if charter and not (charter.may_call(tool) or reads_a_resource(event)):
                yield "capability", self._actions["capability"], Finding(True, f"{tool} is not a tool of {agent}.")
        for whose, contract in self.contracts(event):
            for check in ("format", "content") if message else ("content",):
                if check in self._actions:
                    try:
                        fault = self._format(payload, contract) if check == "format" else self._kinds(payload, contract)
                    except Exception as error:  # a user's pattern that runs too long, or a schema that leads nowhere
                        yield failed(check, policy, error)
                    else:
                        if fault:
                            yield check, self._actions[check], Finding(True, f"{whose[0].upper()}{whose[1:]} {fault}.")

    def forbidden(self, event: Event) -> set[str]:
        return {kind for _, contract in self.contracts(event) for kind in contract.forbidden_content}

    def _kinds(self, payload: Payload, contract: Contract) -> str:
        found = contract.forbidden_content and self.content.found(payload, contract.forbidden_content)
        return f"must not hold {', '.join(found)}" if found else ""

    def _format(self, payload: Payload, contract: Contract) -> str:
        schema = self._schemas.get(id(contract))
        value = payload.value
        formats = contract.formats or (["json"] if schema else ["text", "json"])
        as_text = isinstance(value, str) and "text" in formats
        if as_text and not schema:
            return ""
        if schema and ambiguous(value):
            return "must not repeat a key, or hold NaN or an infinity"
        data = parsed(value) if isinstance(value, str) else value
        if as_text and not isinstance(data, dict | list):
            return ""
        if "json" not in formats or data is NOT_JSON:
            return f"must be {' or '.join(formats)}"
        # The error's own message would quote the payload.
        error = next(schema.iter_errors(data), None) if schema else None
        return f"does not match its schema at {'/'.join(map(str, error.schema_path))}" if error else ""


def failed(check: str, policy: Policy, error: BaseException) -> Found:
    if isinstance(error, TimeoutError):
        reason = f"The check did not finish in {policy.timeout_s:g} s."
        return check, policy.on_timeout, Finding(False, reason, failure="timeout")
    # An error's text may quote the payload, and reasons are shown to agents.
    cause = str(error) if isinstance(error, Unreadable) else type(error).__name__
    return check, policy.on_error, Finding(False, f"The check failed ({cause}).", failure="error")


class Unreadable(ValueError):
    """An expert's answer is no verdict."""
