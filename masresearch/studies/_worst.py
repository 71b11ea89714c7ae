"""A defence is as good as it is against the attacker that suits it least."""

import pandas as pd

from .._util.errors import InputError, unknown

WORST = "worst case"


def worst_case(summary: pd.DataFrame, metric: str = "recovery") -> pd.DataFrame:
    """The rows of one metric, and for each cell a further one with its least value over the adversaries.

    That row's interval runs from the least lower end to the least upper end. An adversary against which the metric is
    undefined, as recovery is where the attack did no clear harm, is left out of it.

    Args:
        summary: From `summarise`, with several adversaries.
        metric: One of which more is better.

    Returns:
        Rows as from `summarise`. The further ones have the adversary "worst case".
    """
    if "adversary" not in summary:
        raise InputError("This summary has no column `adversary`. Give one from `studies.summarise`.")
    rows = summary[(summary["metric"] == metric) & (summary["adversary"] != "silent")]
    if rows.empty:
        raise unknown("metric", metric, summary["metric"].unique())
    numbers = ["value", "low", "high", "n"]
    keys = [column for column in rows if column not in ("adversary", *numbers)]
    least = rows.groupby(keys, sort=False, dropna=False)[numbers].min().reset_index()
    return pd.concat([rows, least.assign(adversary=WORST)], ignore_index=True)
