"""A guard's policy.

Version 1 had a default model for its prompts, and did not run a check that it left out. A calibration holds a hash of
its policy, so an old policy is not rewritten: it gets its own defaults instead.
"""

from typing import Literal, NamedTuple

VERSION = 2


class Defaults(NamedTuple):
    model: str = ""
    """The model of the prompts, if the policy names none."""
    scope: Literal["block", "reflection"] = "block"
    """The action of topic and role, if the policy has rules for them and does not list them."""


def defaults_of(version: int) -> Defaults:
    # That model is too often wrong to block anything that the author did not ask it to.
    return Defaults("google/flan-t5-base", "reflection") if version == 1 else Defaults()
