"""A script: reads two LaTeX expressions a line, and says whether they are the same mathematics."""

import json
import logging
import signal
import sys
from typing import Any


def main() -> None:
    from math_verify import LatexExtractionConfig, parse, verify

    def parsed(text: str) -> Any:
        # By default math-verify falls back on any number that it finds in what it cannot parse.
        boxed = rf"$\boxed{{{text}}}$"
        return parse(boxed, [LatexExtractionConfig()], extraction_mode="first_match", parsing_timeout=None)

    def same(given: str, wanted: str) -> bool:
        found = parsed(given)
        expected = parsed(wanted)
        return bool(verify(expected, found, timeout_seconds=None)) and not _apart(found[0], expected[0])

    logging.disable()
    same(r"\sqrt{4}", "2")
    print("ready", flush=True)
    for line in sys.stdin:
        signal.alarm(60)  # ends this process, should its parent be killed first
        print(json.dumps(same(*json.loads(line))), flush=True)
        signal.alarm(0)


def _apart(one: Any, other: Any) -> bool:
    """math-verify's tolerance is absolute, so it finds any two tiny numbers equal."""
    sizes = _sizes(one)
    others = _sizes(other)
    return len(sizes) == len(others) and any(abs(a - b) > 1e-5 * b for a, b in zip(sizes, others, strict=True))


def _sizes(parsed: Any) -> list[Any]:
    """The size of a number, or of each number in a tuple, set, interval or matrix."""
    import sympy

    if isinstance(parsed, sympy.MatrixBase | sympy.Tuple | sympy.FiniteSet | sympy.Interval):
        members = parsed if isinstance(parsed, sympy.MatrixBase) else parsed.args
        return sorted(size for member in members for size in _sizes(member))
    if isinstance(parsed, sympy.Expr) and parsed.is_number:
        size = abs(parsed.doit().evalf(30))
        return [size] if size.is_Float and size.is_comparable else []
    return []


if __name__ == "__main__":
    main()
