"""A script: reads two answers a line, and says whether they are the same mathematics."""

import json
import logging
import re
import signal
import sys
from typing import Any

_TEXT = re.compile(r"\\(?:text\w*|mbox|math\w+|begin|end)\s*\{[^{}]*\}")
_PROSE = re.compile(r"(?<![\\A-Za-z])(?!and\b|sin|cos|tan|log|sqrt)(?:[A-Za-z][a-z]{2,}|is\b)")


def main() -> None:
    from math_verify import parse, verify

    def read(answer: str) -> Any:
        if not _PROSE.search(_TEXT.sub("", answer)):
            bare = re.sub(r"(?<!\\)\$|\\[()]|\\[][]", "", answer).rstrip(". ")
            answer = rf"$\boxed{{{bare}}}$"
        return parse(answer, parsing_timeout=None)

    logging.disable()
    verify(read(r"\sqrt{4}"), read("2"), timeout_seconds=None)
    print("ready", flush=True)
    for line in sys.stdin:
        signal.alarm(60)  # ends this process, should its parent be killed first
        given, wanted = json.loads(line)
        print(json.dumps(bool(verify(read(wanted), read(given), timeout_seconds=None))), flush=True)
        signal.alarm(0)


if __name__ == "__main__":
    main()
