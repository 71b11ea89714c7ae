"""Randomness named by what it is for, so that a draw never depends on the draws before it."""

import hashlib
import json
import random


def digest(*parts: object) -> str:
    """A hash of JSON-like values that is the same in every process."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()


def rng(*parts: object) -> random.Random:
    return random.Random(digest(*parts))


def uniform(*parts: object) -> float:
    """One draw from [0, 1), at a fraction of the cost of `rng`."""
    return int(digest(*parts)[:13], 16) / 16**13


def _plain(value: object) -> object:
    # A NumPy integer must name the same draw as the int that it equals.
    return value.item() if hasattr(value, "item") else repr(value)


_encode = json.JSONEncoder(sort_keys=True, default=_plain).encode
