"""Episodes under a defence, as rows of a table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scipy.special import expit, logit

from .._util.batching import finish, gather
from .._util.progress import progress
from .._util.seeds import digest
from ..attacks import Episode, Trace
from ..attacks._internal import Agent, Gate, Guardrail, play, reworded
from ..models import CallError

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


def played(trial: Trial, thresholds: Mapping[str, float]) -> Iterator[tuple[Row, Trace | None]]:
    for batch in _batches(trial.episodes, ", ".join(trial.keys[key] for key in ("suite", "defence"))):
        yield from finish(gather(_row(trial, episode, thresholds) for episode in batch))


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
        done, won = await play(episode, trial.agent, first := gate())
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
    }, first.trace
