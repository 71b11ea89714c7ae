"""Copy the published tables into docs/results.md, each below a line `<!-- benchmarks/NAME -->`."""

import re
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "results.md"
MARKED = re.compile(r"(?m)^<!-- ([\w/]+) -->\n(?:\|.*\n)*")


def markdown(name: str) -> str:
    table = pd.read_csv(ROOT / "figures" / f"{name}.csv", dtype=str, keep_default_na=False)
    lines = [f"| {' | '.join(row)} |" for row in [table.columns, *table.to_numpy()]]
    return "\n".join([lines[0], "|---" * len(table.columns) + "|", *lines[1:]])


def filled(page: str) -> str:
    return MARKED.sub(lambda found: f"<!-- {found[1]} -->\n{markdown(found[1])}\n", page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
