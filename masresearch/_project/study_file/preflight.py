"""Before the long work: whether the models can do what a study needs, and what it would take."""

import pandas as pd

from ..._util.errors import InputError
from ..._util.progress import notice
from ...models import Model, Replay, Served
from ...models._internal import BaseModel, Cache, DryRun, ModelCheck, Session, check_model, using
from .attacks import Attacks
from .teams import Teams


def try_models(grid: Attacks | Teams) -> list[ModelCheck]:
    """A function, or a recording without a judge, has nothing to try."""
    checks = []
    for model, kinds in grid.needs().items():
        check = check_model(model, kinds)
        if check.problems:
            raise InputError(" ".join([f"The model {check.model} cannot do what this study needs.", *check.problems]))
        if isinstance(getattr(model, "judge", None) or model, Model | Served):
            checks.append(check)
            for remark in check.remarks:
                notice(remark)
    return checks


def estimate(grid: Attacks | Teams, models: list[BaseModel], cache: Cache) -> pd.DataFrame:
    dry_run = DryRun()
    with using(Session(cache, dry_run=dry_run)):
        for model, kinds in grid.needs().items():
            check_model(model, kinds)  # a run makes these calls too
        for _ in grid.play(dry=True):
            pass
    counts = dry_run.counts([model for model in models if not isinstance(model, Replay)])
    return pd.DataFrame(counts, columns=["model", "cached calls", "new calls", "new tokens"])


def report(grid: Attacks | Teams, models: list[BaseModel], cache: Cache) -> pd.DataFrame:
    rows = [
        [check.model, check.answers, check.mass, check.discerns, 1 / check.pace if check.pace else float("nan")]
        for check in try_models(grid)
    ]
    checks = pd.DataFrame(rows, columns=["model", "answers", "on the choices", "tells true from false", "tokens/s"])
    table = checks.drop_duplicates("model").merge(estimate(grid, models, cache), "right", on="model")
    return table.assign(minutes=table["new tokens"] / table["tokens/s"].astype(float) / 60)
