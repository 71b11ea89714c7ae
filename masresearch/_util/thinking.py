"""A reasoning model's thinking, which is no part of its answer."""

import re


def spoken(reply: str) -> str:
    """Without its thinking. A chat template may have opened the block, and a cut-off reply never closes it."""
    return re.split("(?i)<think(?:ing)?>", re.split("(?i)</think(?:ing)?>", reply)[-1])[0]
