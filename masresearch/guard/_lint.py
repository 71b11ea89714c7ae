"""Finds what is legal in a policy but probably not meant, and gives the graph of its routes."""

from collections.abc import Iterator
from itertools import permutations
from typing import TYPE_CHECKING

from .._util.errors import unknown
from ._checks.experts import NEEDS_A_MODEL
from ._event import USER
from ._policy import (
    ANY,
    BY_MODEL,
    CHECKS,
    SENTRIES,
    SMALL_MODEL,
    TRUSTED,
    Keys,
    Policy,
    actions_of,
    form_of,
    model_of,
    place_in,
    stated,
)

if TYPE_CHECKING:
    import networkx as nx

Remark = tuple[Keys, str]


def lint(policy: Policy) -> list[str]:
    """A line for each route, charter or check of `policy` that is too wide, can never apply, or has a weak judge."""
    remarks = [*_routes(policy), *_charters(policy), *_checks(policy), *_provenance(policy), *_judges(policy)]
    return [f"{place_in(policy, keys)}: {remark}" for keys, remark in remarks]


def route_graph(policy: Policy) -> "nx.DiGraph":
    """Who can send to whom under the `policy` with no one's approval, among the agents and the user."""
    import networkx as nx

    graph = nx.empty_graph(dict.fromkeys([USER, *policy.agents]), nx.DiGraph)
    actions = {
        "allowed": "allow",
        "blocked": actions_of(policy).get("route", "allow"),
        "unlisted": policy.routes.unlisted,
    }
    for sender, receiver in permutations(list(graph), 2):
        action = actions[policy.routes.status(sender, receiver)]
        if "route" not in actions_of(policy) or action in ("allow", "reflection"):
            graph.add_edge(sender, receiver)
    return graph


def _covers(wide: tuple[str, str], narrow: tuple[str, str]) -> bool:
    return all(one in (ANY, other) for one, other in zip(wide, narrow, strict=True))


def _routes(policy: Policy) -> Iterator[Remark]:
    routes = policy.routes
    names = [USER, *policy.agents]
    for key, pairs in (("always_allow", routes.always_allow), ("always_block", routes.always_block)):
        for at, pair in enumerate(pairs):
            keys = "routes", key, at
            for name in pair:
                if name not in (ANY, *names):
                    yield keys, str(unknown("agent", name, names))
            if key == "always_allow" and any(_covers(blocked, pair) for blocked in routes.always_block):
                yield keys, "It can never apply, as always_block covers it."
            elif any(_covers(other, pair) and (other != pair or i < at) for i, other in enumerate(pairs)):
                yield keys, "It adds nothing, as another pair covers it."
            elif key == "always_allow" and ANY in pair:
                opaque = " or opaque" if any(agent.opaque for agent in policy.agents.values()) else ""
                yield keys, f"It is wide: * holds anyone, also agents that are added later{opaque}."
    if "route" in actions_of(policy):
        if routes.unlisted == "allow":
            yield ("routes", "unlisted"), "It is wide: every route that is not blocked is open."
        graph = route_graph(policy)
        for name in policy.agents:
            if not graph.in_degree(name) and routes.unlisted == "block":
                yield ("agents", name), "No route leads to it."


def _charters(policy: Policy) -> Iterator[Remark]:
    for name, charter in policy.charters.items():
        holders = [agent for agent in policy.agents.values() if agent.charter == name]
        if not holders:
            yield ("charters", name), "It can never apply, as no agent has it."
        elif charter.tools and all(agent.opaque for agent in holders):
            yield ("charters", name, "tools"), "It can never apply, as the calls of an opaque agent are not seen."
        if ANY in charter.tools:
            yield ("charters", name, "tools"), "It is wide: * holds any tool that is added later."
    for name, agent in policy.agents.items():
        if not agent.charter:
            yield ("agents", name), f"It has no charter, so all its events get {policy.missing_charter}."
    if not policy.agents and policy.missing_charter != "allow":
        yield ("agents",), f"There are none, so every event gets missing_charter: {policy.missing_charter}."
    if policy.agents and policy.missing_charter == "allow":
        yield ("missing_charter",), "It is wide: an agent that is not listed has no contract and every tool."
    for name in policy.tools:
        if "capability" in actions_of(policy) and not any(
            charter.may_call(name) for charter in policy.charters.values()
        ):
            yield ("tools", name), "It can never apply, as no charter has this tool."


def _provenance(policy: Policy) -> Iterator[Remark]:
    tools = {*policy.tools, *(tool for charter in policy.charters.values() for tool in charter.tools)}
    known = sorted({ANY, USER, TRUSTED, *policy.agents, *tools})
    if ANY in tools:  # then any name may be a tool's
        return
    for tool, rules in policy.provenance.items():
        if tool not in (ANY, *tools):
            yield ("provenance", tool), str(unknown("tool", tool, sorted(tools)))
        for name, sources in rules.items():
            for source in sources:
                if source not in known and source.rpartition(".")[0] not in tools:
                    yield ("provenance", tool, name), str(unknown("source", source, known))


def _judges(policy: Policy) -> Iterator[Remark]:
    for check in actions_of(policy):
        if check in (*BY_MODEL, *SENTRIES) and form_of(policy, check) != "sentry":
            model = model_of(policy, check)
            if not model:
                yield ("checks", check), f"It {NEEDS_A_MODEL}"
            elif model.name == SMALL_MODEL:
                yield (
                    ("checks", check),
                    f"It leans on {SMALL_MODEL}, which is often wrong. Name a larger model.",
                )


def _checks(policy: Policy) -> Iterator[Remark]:
    charters = policy.charters.values()
    contracts = [contract for charter in charters for contract in (charter.input, charter.output)]
    has_reports = any(agent.reports for agent in policy.agents.values())
    if has_reports and "report_injection" not in actions_of(policy):
        yield ("checks",), "report_injection is left out, so `reports` changes nothing."
    if policy.known and "provenance" not in policy.checks:
        yield ("known",), "It changes nothing, as provenance is not among the checks."
    for check, action in policy.checks.items():
        if check not in CHECKS:
            yield ("checks", check), f"{unknown('check', check, CHECKS)} A check of your own is passed in Python."
        elif action == "allow":
            yield ("checks", check), "Its action is allow, so it changes nothing."
        elif check in ("format", "content", "topic") and check not in stated(policy):
            yield ("checks", check), "It can never apply, as no contract has a rule for it."
        elif check == "report_injection" and not has_reports:
            yield ("checks", check), "It can never apply, as no agent has `reports`."
    for name in policy.content_types:
        if not any(name in contract.forbidden_content for contract in contracts):
            yield ("content_types", name), "No contract forbids it, so it is only masked in the audit log."
    for key in ("on_timeout", "on_error"):
        if getattr(policy, key) == "allow":
            yield (key,), "It fails open: whoever can make a check fail gets past it."
