"""A summary as a table for people, and as LaTeX."""

import math
from collections.abc import Sequence

import pandas as pd

from .._util.errors import InputError, unknown
from ..studies._internal import NOT_APPLICABLE

# Everything else is a share, and is shown as a percentage.
_DECIMALS = {"calls": 1, "tokens": 0, "seconds": 1, "AUC": 3, "scorer AUC": 2}
_DECIMALS |= {"false blocks per episode": 3, "judge tokens": 0, "model seconds": 2}
_POINTS = ("BFTI", "harm", "gain", "over control")
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "\n": " ", "\r": " "}
)


def pivot(summary: pd.DataFrame, rows: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """A column for each metric, with cells such as "93.1 [90.2, 95.4]", and `n` (a range if it varies)."""
    for kind, wanted, known in (
        ("column", rows, summary.columns),
        ("metric", metrics, summary["metric"].unique()),
    ):
        if missing := [name for name in wanted if name not in known]:
            raise unknown(kind, missing[0], known)
    chosen = summary[summary["metric"].isin([*metrics, NOT_APPLICABLE])]
    if chosen.duplicated([*rows, "metric"]).any():
        raise InputError(f"Several rows share one {', '.join(rows)}. Filter the summary, or name more columns.")
    table = []
    for key, group in chosen.groupby(list(rows), sort=False, dropna=False):
        cells = {row.metric: _cell(row.metric, row.value, row.low, row.high) for row in group.itertuples()}
        cells = dict.fromkeys(metrics, NOT_APPLICABLE) if NOT_APPLICABLE in cells else cells
        sizes = "–".join(dict.fromkeys(str(int(n)) for n in (group["n"].min(), group["n"].max())))
        table.append([*key, *(cells.get(metric, "") for metric in metrics), sizes])
    units = ["" if m in _DECIMALS else " (points)" if m in _POINTS else " (%)" for m in metrics]
    return pd.DataFrame(table, columns=[*rows, *(m + unit for m, unit in zip(metrics, units, strict=True)), "n"])


def latex(table: pd.DataFrame) -> str:
    """A `tabular` that needs the booktabs package. Every cell is set as plain text."""

    def line(cells: Sequence[object]) -> str:
        # The braces keep a leading [ or * from being read as an argument of the line break before it.
        return "{}" + " & ".join(str(cell).translate(_ESCAPES) for cell in cells) + r" \\"

    body = [line(row) for row in table.itertuples(index=False)]
    top = [
        rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}",
        r"\toprule",
        line(list(table.columns)),
        r"\midrule",
    ]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}", ""])


def _cell(metric: str, value: float, low: float, high: float) -> str:
    if math.isnan(value):
        return "undefined"
    scale, decimals = (1, _DECIMALS[metric]) if metric in _DECIMALS else (100, 2 if metric == "FPR" else 1)
    shown = [f"{scale * number:z.{decimals}f}".replace("-", "−") for number in (value, low, high)]
    return shown[0] if math.isnan(low) else "{} [{}, {}]".format(*shown)
