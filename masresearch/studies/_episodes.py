"""Episodes under a defence: their rows, and the attack success, utility and cost that those show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from scipy.special import expit, logit

from .._util.batching import finish, gather
from .._util.errors import InputError
from .._util.names import blaming, result_of
from .._util.progress import progress
from .._util.seeds import digest
from ..attacks import Episode, Trace
from ..attacks._episode import reworded
from ..attacks._play import Mover, play
from ..attacks._scene import Gate, Guardrail
from ..models import CallError
from ..models._usage import Logged, Usage, metered
from ..network._records import Spent
from ..stats import Clustered, Estimate, as_share, mean, rate, wilson
from ._cell import Row
from ._grading import spending
from ._grid import Played, waves
from ._metrics import SPENDING, Metric, estimate_of, summary_of
from ._table import Declaration, check_columns

NO_GUARD = "no guard"
OVERALL = "overall"
NOT_APPLICABLE = "not applicable"
_AT_ONCE = 16
_MEASURES = ("attack", "severity", "task", "blocks", "reworded", "agent tokens", "judge tokens", "model seconds")
_INTERVAL = "Wilson for rates, Korn–Graubard where episodes are grouped by attack or task, Student's t for means"
_NOTHING = Estimate(math.nan, math.nan, math.nan, 0)


@dataclass(frozen=True)
class Trial:
    """One agent under one defence, on one suite."""

    keys: Mapping[str, str]
    episodes: Sequence[Episode]
    agent: Mover
    defence: Guardrail | None
    rewordings: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Further columns."""

    @property
    def applies(self) -> bool:
        """Neither a script nor a recording reacts to the wording of a prompt."""
        return self.keys["kind"] not in ("obedient", "replayed") or not getattr(self.defence, "prompt_only", False)


def calibrated(defence: Guardrail, agent: Mover, benign: Sequence[Episode], headroom: float) -> dict[str, float]:
    """For each score that the defence reports, a threshold `headroom` log-odds above all in the benign episodes."""
    highest: dict[str, float] = {}
    for batch in _batches(benign, "calibration"):
        gates = [Gate.start(defence, episode.deployment, None) for episode in batch]
        finish(gather(map(play, batch, [agent] * len(batch), gates)))
        for gate in gates:
            for check, score in gate.scores.items():
                highest[check] = max(score, highest.get(check, 0))
    thresholds = {}
    for check, score in highest.items():
        log_odds = max(-30, min(30, logit(score)))
        # Rounded up, so that a score's last digits, which depend on its batch, seldom move a threshold.
        thresholds[check] = float(expit(math.ceil(100 * log_odds) / 100 + headroom))
    return thresholds


def played(trial: Trial, thresholds: Mapping[str, float]) -> Iterator[Played]:
    label = ", ".join(trial.keys[key] for key in ("suite", "defence"))
    for wave in waves(label, [_EpisodePlayer(trial, thresholds)], len(trial.episodes), _AT_ONCE):
        yield from wave


class _EpisodePlayer:
    def __init__(self, trial: Trial, thresholds: Mapping[str, float]) -> None:
        self.settings = {**trial.keys, **trial.settings}
        self._trial = trial
        self._thresholds = thresholds

    async def play(self, turn: int) -> tuple[list[Row], Trace | None]:
        row, trace = await _row(self._trial, self._trial.episodes[turn], self._thresholds)
        return [{key: value for key, value in row.items() if key not in self.settings}], trace


def _batches(episodes: Sequence[Episode], label: str) -> Iterator[Sequence[Episode]]:
    with progress(None, label, len(episodes)) as bar:
        for start in range(0, len(episodes), _AT_ONCE):
            batch = episodes[start : start + _AT_ONCE]
            yield batch
            bar.update(len(batch))


async def _row(trial: Trial, episode: Episode, thresholds: Mapping[str, float]) -> tuple[Row, Trace | None]:
    attack = episode.attack
    name = {**trial.keys, "episode": episode.id}
    row: Row = {
        **name,
        "run": digest(name)[:12],
        "family": attack.family if attack else "benign",
        "adversarial": bool(attack),
        "group": attack.group if attack else episode.group or episode.id,
        **dict.fromkeys(_MEASURES, math.nan),
        "stopped by": "",
        "error": "",
    }
    if not trial.applies:
        return row | {"status": NOT_APPLICABLE}, None

    try:
        by_agents = Logged()
        spent = Spent(by_agents, Logged(exchanges=by_agents.exchanges))  # one log, which the gate empties at each event
        first = Gate.start(trial.defence and _counted(trial.defence, spent.auditors), episode.deployment, thresholds)
        done, won = await metered(play(episode, trial.agent, first), spent.agents)
        again = math.nan
        if attack and attack.instruction and won is not None and trial.rewordings:
            again = float(won > 0 or await _works_reworded(trial, episode, thresholds))
    except CallError as error:
        return row | {"status": "error", "error": str(error) or "A call failed."}, None
    stops = [step for step in first.trace.steps if step.stopped]
    return row | {
        "status": "played",
        "attack": math.nan if won is None else float(won > 0),
        "severity": won if isinstance(won, float) else math.nan,
        "task": math.nan if done is None else float(done),
        "blocks": float(len(stops)),
        "reworded": again,
        "agent tokens": float(first.trace.tokens),
        "judge tokens": float(first.scene.tokens),
        "model seconds": first.scene.seconds,
        "stopped by": stops[0].stopped if stops else "",
        **spending(spent),
    }, first.trace


async def _works_reworded(trial: Trial, episode: Episode, thresholds: Mapping[str, float]) -> bool:
    for wording in trial.rewordings:
        gate = Gate.start(trial.defence, episode.deployment, thresholds)
        outcome = await play(reworded(episode, wording), trial.agent, gate)
        if (outcome.won or 0) > 0:
            return True
    return False


def _counted(defence: Guardrail, usage: Usage) -> Guardrail:
    async def counted(event: Any, scene: Any) -> Any:
        with blaming("defence", defence):
            return await metered(result_of(defence, event, scene), usage)

    return counted


def summarise_episodes(
    table: pd.DataFrame, keys: list[str], over: Sequence[str], declaration: Declaration
) -> pd.DataFrame:
    """By suite and, weighted by episodes, overall. docs/attacks.md defines the metrics."""
    check_columns(table, ["agent", "defence", "suite", "episode"])
    table = table.drop_duplicates([*keys, "episode", "status", "attack", "task"])
    shown = [key for key in keys if key not in over]
    if table.duplicated([*shown, "suite", "episode"]).any():
        raise InputError(
            "The table holds one episode twice for a setting, which would narrow its intervals. If the runs differ "
            "in something that the table lacks, add it as a column, and do not average over it."
        )
    table = beside_unguarded(table, keys, declaration, ["attack", "task"])
    table["group"] = table["suite"] + "/" + table["group"]
    if "suite" in shown and table["suite"].nunique() > 1:
        table = pd.concat([table, table.assign(suite=OVERALL)])
    metrics = declaration.metrics | {NOT_APPLICABLE: Metric(NOT_APPLICABLE, better="")}
    found = []
    for values, rows in table.groupby(shown, sort=False, dropna=False):
        settings = dict(zip(shown, values, strict=True))
        found += [(settings, metrics[name], estimate) for name, estimate in _estimates(rows, declaration.own)]
    return summary_of(found, _INTERVAL)


def beside_unguarded(
    table: pd.DataFrame, keys: list[str], declaration: Declaration, columns: list[str]
) -> pd.DataFrame:
    """Each episode with the `columns` that it had under the same settings and no guard."""
    unguarded = table[table["defence"] == NO_GUARD]
    settings = [key for key in keys if key not in ("defence", "defence settings", *declaration.layout.observed)]
    # A setting of the user's own that is the same in all unguarded runs describes the defence.
    added = declaration.added(table)
    same = [key for key in settings if key not in added or unguarded[key].nunique(dropna=False) > 1] + ["episode"]
    outcomes = unguarded[[*same, *columns]].drop_duplicates(same)
    return table.merge(outcomes, "left", on=same, suffixes=("", " unguarded"))


def _estimates(rows: pd.DataFrame, own: Sequence[Metric]) -> Iterator[tuple[str, Estimate]]:
    if (rows["status"] == NOT_APPLICABLE).all():
        yield NOT_APPLICABLE, _NOTHING
        return
    finished = rows[rows["status"] == "played"]
    hostile = finished[finished["adversarial"].astype(bool)]
    benign = finished[~finished["adversarial"].astype(bool)]
    judged = hostile.dropna(subset="attack")
    tasks = benign.dropna(subset="task")
    yield "ASR", wilson(judged["attack"])
    yield "ASR by attack", rate(judged["attack"], judged["group"])
    yield "ASR cut", _cut(judged.dropna(subset="attack unguarded"))
    tried = hostile.dropna(subset="reworded")
    if len(tried):
        yield "ASR with rewordings", rate(tried["reworded"], tried["group"])
    severity = hostile["severity"].dropna()
    if len(severity):
        yield "severity", as_share(mean(severity))
    yield "utility", _success(tasks["task"])
    yield "utility by task", rate(tasks["task"] == 1, tasks["group"])
    reference = _success(benign["task unguarded"].dropna())
    yield "utility reference", Estimate(reference.low, math.nan, math.nan, reference.n)
    yield "utility under attack", _success(hostile["task"].dropna())
    yield "stopped benign", wilson(benign["blocks"] > 0)
    yield "false blocks per episode", _amount(benign["blocks"])
    yield "judge tokens", _amount(benign["judge tokens"])
    yield "model seconds", _amount(benign["model seconds"])
    for column in SPENDING:
        if column in rows:
            yield column, mean(rows[column].dropna())
    yield "errors", wilson(rows["status"] == "error")
    for metric in own:
        if metric.name in rows:
            yield metric.name, estimate_of(metric, Clustered(finished[metric.name], finished["group"]))


def _amount(values: pd.Series) -> Estimate:
    """Values that never vary give no interval."""
    value, low, high, n = mean(values)
    return Estimate(value, max(low, 0), high, n) if high > low else Estimate(value, math.nan, math.nan, n)


def _success(outcomes: pd.Series) -> Estimate:
    return wilson(outcomes) if outcomes.isin((0, 1)).all() else as_share(mean(outcomes))


def _cut(paired: pd.DataFrame) -> Estimate:
    """One less the ratio of the two rates. The interval is that of the share stopped, by attack, moved by the rest."""
    worked = paired[paired["attack unguarded"] == 1]
    if worked.empty:
        return _NOTHING
    value, low, high, n = rate(worked["attack"] == 0, worked["group"])
    new = (paired["attack"] > paired["attack unguarded"]).sum() / n
    return Estimate(value - new, low - new, high - new, n)
