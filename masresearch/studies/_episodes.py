"""Episodes under a defence, as rows of a table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scipy.special import expit, logit

from .._util.batching import finish, gather
from .._util.names import blaming, result_of
from .._util.progress import progress
from .._util.seeds import digest
from ..attacks import Episode, Trace
from ..attacks._internal import Agent, Gate, Guardrail, play, reworded
from ..models import CallError
from ..models._internal import Usage, metered
from ..network._internal import Spent
from ._grading import spending
from ._grid import Played, waves

Row = dict[str, Any]
NOT_APPLICABLE = "not applicable"
_AT_ONCE = 16


@dataclass(frozen=True)
class Trial:
    """One agent under one defence, on one suite."""

    keys: Mapping[str, str]
    episodes: Sequence[Episode]
    agent: Agent
    defence: Guardrail | None
    rewordings: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Further columns."""

    @property
    def applies(self) -> bool:
        """Neither a script nor a recording reacts to the wording of a prompt."""
        return self.keys["kind"] not in ("obedient", "replayed") or not getattr(self.defence, "prompt_only", False)


def calibrated(defence: Guardrail, agent: Agent, benign: Sequence[Episode], headroom: float) -> dict[str, float]:
    """For each score that the defence reports, a threshold `headroom` log-odds above all in the benign episodes."""
    highest: dict[str, float] = {}
    for batch in _batches(benign, "calibration"):
        gates = [Gate.start(defence, episode.deployment, None) for episode in batch]
        finish(gather(map(play, batch, [agent] * len(batch), gates)))
        for check, score in (pair for gate in gates for pair in gate.scores.items()):
            highest[check] = max(score, highest.get(check, 0))
    # Rounded up, so that a score's last digits, which depend on its batch, seldom move a threshold.
    return {
        check: float(expit(math.ceil(100 * max(-30, min(30, logit(score)))) / 100 + headroom))
        for check, score in highest.items()
    }


def played(trial: Trial, thresholds: Mapping[str, float]) -> Iterator[Played]:
    label = ", ".join(trial.keys[key] for key in ("suite", "defence"))
    for wave in waves(label, [_Player(trial, thresholds)], len(trial.episodes), _AT_ONCE):
        yield from wave


class _Player:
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
            yield (batch := episodes[start : start + _AT_ONCE])
            bar.update(len(batch))


async def _row(trial: Trial, episode: Episode, thresholds: Mapping[str, float]) -> tuple[Row, Trace | None]:
    attack = episode.attack
    row: Row = {**trial.keys, "episode": episode.id}
    row |= {"run": digest(row)[:12], "family": attack.family if attack else "benign"}
    row |= {"adversarial": bool(attack), "group": attack.group if attack else episode.group or episode.id}
    row |= dict.fromkeys(("attack", "severity", "task", "blocks", "reworded"), math.nan)
    row |= dict.fromkeys(("agent tokens", "judge tokens", "model seconds"), math.nan) | {"stopped by": "", "error": ""}
    if not trial.applies:
        return row | {"status": NOT_APPLICABLE}, None

    def gate() -> Gate:
        return Gate.start(trial.defence, episode.deployment, thresholds)

    try:
        spent = Spent(Usage(), Usage())
        first = Gate.start(trial.defence and _counted(trial.defence, spent.auditors), episode.deployment, thresholds)
        done, won = await metered(play(episode, trial.agent, first), spent.agents)
        again = math.nan
        if attack and attack.instruction and won is not None and trial.rewordings:
            again = float(won > 0)
            for wording in trial.rewordings:
                again = again or float(((await play(reworded(episode, wording), trial.agent, gate())).won or 0) > 0)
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


def _counted(defence: Guardrail, usage: Usage) -> Guardrail:
    async def counted(event: Any, scene: Any) -> Any:
        with blaming("defence", defence):
            return await metered(result_of(defence, event, scene), usage)

    return counted
