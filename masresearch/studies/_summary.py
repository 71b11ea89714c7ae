"""One summary for the table of any study."""

from collections.abc import Sequence

import pandas as pd

from .._formats.results import DETECTION, TEAMS
from .._util.errors import InputError
from ._detection import summarise_detection
from ._episodes import summarise_episodes
from ._table import TeamTable, cell_keys, check_columns, read, without_gaps
from ._team_summary import EVERY_MESSAGE, summarise_rounds, summarise_runs


def summarise(
    table: pd.DataFrame,
    *,
    over: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    by_round: bool = False,
    cost_relative_to: str = EVERY_MESSAGE,
) -> pd.DataFrame:
    """Every metric that a study's table supports, with the 95% interval that fits its design.

    Runs that differ in any setting stay apart, so the tables of several studies can be joined with `pd.concat` first.
    A column that you added is a setting too, unless you `declare` it a metric. docs/studies.md defines each metric.
    It warns if abstentions, cut replies, unread scores, refusals or failed calls pass 5% in a cell.

    Args:
        table: From `run_study`, `simulate` or `detection`.
        over: Settings to average over, such as "graph" or "suite".
        by: Further columns to keep apart, such as "seed", or a column of the texts that were given to `detection`.
        by_round: For teams, give the accuracies, `attack success` and `infected` after each round, and nothing else.
        cost_relative_to: For teams, the defence whose auditors' cost is 100% in `relative cost`.

    Returns:
        A row for each cell and `metric`, with `value`, `low`, `high`, and `n`, which counts questions, episodes or
        texts. `unit`, `better` and `format` say what the metric means. Shares run from 0 to 1.

    Examples:
        >>> table = pd.DataFrame({"protocol": "sac", "question": range(10), "round": 0, "honest agents": [0, 1] * 5})
        >>> summarise(table).set_index("metric").value["honest agents"].item()
        0.5
    """
    table, declaration = read(table)
    apart = listed(by)
    averaged = [column for column in listed(over) if column not in apart]
    check_columns(table, [*averaged, *apart])
    if declaration.kind == TEAMS:
        teams = TeamTable.of(table, apart)
        return summarise_rounds(teams, averaged) if by_round else summarise_runs(teams, averaged, cost_relative_to)
    if by_round:
        raise InputError("Only a study of teams has rounds.")
    table = without_gaps(table, declaration)
    keys = cell_keys(table, declaration, apart)
    if declaration.kind == DETECTION:
        return summarise_detection(table, [key for key in keys if key not in averaged], declaration)
    return summarise_episodes(table, keys, averaged, declaration)


def listed(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
