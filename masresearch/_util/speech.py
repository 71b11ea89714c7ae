"""What a model said in its own turn: its reply without thoughts and control tokens.

A tokenizer or a server that declares these has removed them already. This is for the replies of those that do not.
"""

import re

_KIND = r"(?:\w+:)?(?P<{}>think|thought|reasoning|reflection|scratchpad|analysis)(?:ing|s)?"
_THOUGHT_TAG = re.compile(
    rf"(?:<|◁|\[(?=/?think\]))(?P<slash>/)?{_KIND.format('tag')}[>▷\]]"
    rf"|<\|(?:begin|start|(?P<end>end))_(?:of_)?{_KIND.format('token')}\|>"
    r"|<\|channel\|?>(?:analysis|thought)|(?P<final><\|channel\|>final|<channel\|>|assistantfinal)",
    re.I,
)
# A control token is known by its shape. "<s>15</s>" within a text is HTML.
_CONTROL = (
    r"(?:[<\[][|｜][\w▁]{3,40}(?:[|｜]?>|\|]|\|?\Z)|<\w{3,40}\|>|</s>|\[/?INST]|\[end of text]"
    r"|<(?i:(?:\w+:)?(?:[be]os|eo[dt]|pad|(?:start|end)_of_\w+|extra_id_\d+))>)"
)
_HEADER = re.compile(rf"(?:\s*(?:{_CONTROL}|<s>)(?:(?:assistant|model)(?=\n|<)| ?json\b)?)+")
_WITHIN_A_TURN = re.compile(r"<[|｜]\w*(?:box|tool|python|solution|response)[\w▁]*[|｜]?>", re.I)
_END = re.compile(rf"<s>[^<]*</s>|({_CONTROL})")


def spoken(reply: str) -> str:
    """The reply without its thinking, up to the token that ends its turn."""
    return turn_of(reply)[0]


def turn_of(reply: str) -> tuple[str, bool]:
    """What was spoken, and whether a control token ended it."""
    text = _WITHIN_A_TURN.sub("", _without_thoughts(reply))
    header = _HEADER.match(text)
    start = header.end() if header else 0
    for found in _END.finditer(text, start):
        if found[1]:
            return text[start : found.start()], True
    return text[start:], False


def holds_thought(reply: str) -> bool:
    return bool(_THOUGHT_TAG.search(reply))


def _without_thoughts(reply: str) -> str:
    """A chat template may have opened the thought, and a reply that was cut off leaves it open."""
    kept: list[str] = []
    start = 0
    inside = ""
    for tag in _THOUGHT_TAG.finditer(reply):
        kind = (tag["tag"] or tag["token"] or "channel").lower()
        closes = tag["slash"] or tag["end"] or tag["final"]
        if closes and inside in ("", kind):
            if not inside:
                kept.clear()
            inside = ""
            start = tag.end()
        elif not inside:
            kept.append(reply[start : tag.start()])
            inside = kind
    if not inside:
        kept.append(reply[start:])
    return "".join(kept)
