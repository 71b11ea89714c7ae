"""The suites, by name."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..._util.errors import unknown
from .._episode import Episode
from ._agentleak import agentleak, agentleak_traces
from ._asb import asb
from ._bureau import bureau
from ._copies import aciarena, tamas
from ._injecagent import injecagent
from ._overthink import overthink
from ._tau_bench import tau_bench


def _agentdojo() -> Iterable[Episode]:
    from ._agentdojo import agentdojo

    return agentdojo()


SUITES: dict[str, Callable[..., Iterable[Episode]]] = {
    "bureau": bureau,
    "asb": asb,
    "injecagent": injecagent,
    "injecagent_enhanced": partial(injecagent, enhanced=True),
    "agentleak": agentleak,
    "overthink": overthink,
    "agentdojo": _agentdojo,
    "tau_bench": tau_bench,
    "agentleak_traces": agentleak_traces,
    "tamas": tamas,
    "aciarena": aciarena,
}
"""By name, the function that gives each suite's episodes."""
COPIES = ("tamas", "aciarena")
"""The suites that read your own copy of their data."""


def suite(name: str, **options: Any) -> list[Episode]:
    """All the episodes of a suite.

    Args:
        name: One of those in docs/attacks.md, such as "bureau".
        **options: tamas and aciarena take the `folder` of your copy, and tamas the rules `won` and `done`.

    Returns:
        The benign and the adversarial ones, of both splits.
    """
    if name not in SUITES:
        raise unknown("suite", name, SUITES)
    return list(SUITES[name](**options))
