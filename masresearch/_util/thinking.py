"""A reasoning model's thinking, which is no part of its answer."""

import re


def spoken(reply: str) -> str:
    """The reply without its thinking. A chat template may have opened the block, and a cut-off reply leaves it open."""
    after_thinking = re.split("(?i)</think(?:ing)?>", reply)[-1]
    return re.split("(?i)<think(?:ing)?>", after_thinking)[0]
