"""Running a study."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from ..._util.errors import InputError, unknown
from ..._util.files import project_path
from ..._util.progress import notice
from ..._util.settings import parse, read_yaml
from ...models import Budget, OutOfBudget, Replay
from ...models._internal import BaseModel, DryRun, Session, cluster, using
from ..workspace import Workspace
from . import folder
from .attack_schema import AttackStudy
from .attacks import Attacks
from .consensus import Consensus
from .parts import Parts
from .schema import Study, set_aside


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    workspace: Workspace | str | Path | None = None,
    dry_run: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    **changes: Any,
) -> pd.DataFrame:
    """Run a grid. The table has a row for each cell, seed, question and round; `out` gets it with the transcripts.
    A study with `suites` plays tool-using episodes instead, and has a row for each agent, defence and episode.

    `study` is a YAML file, the name of a shipped one, or a dictionary like one. In a dictionary, and in `changes`,
    which replace the study's keys, an object may stand for a name: a model, `Team`, `Task`, graph, protocol,
    adversary, `Sentry`, `Panel` or `Reference`. The call cache, Fact and its sentries are those of `workspace`, by
    default in `out`. `dry_run` makes no call, and returns an estimate of the calls for each model.

    With `ray`, which is "local" or a cluster's address, local models run in `workers` actors: by default one for each
    GPU, or else for each CPU.

    If the budget runs out, the table holds the questions that were finished, and `attrs["complete"]` is False.
    """
    source = "the study" if isinstance(study, Mapping) else _find(study)
    objects: dict[str, Any] = {}
    values = set_aside({**(study if isinstance(study, Mapping) else read_yaml(Path(source))), **changes}, objects)
    schema = AttackStudy if values.keys() & {"suites", "agents"} else Study
    settings, out = parse(schema, values, source), Path(out).expanduser()
    work = workspace if isinstance(workspace, Workspace) else Workspace("quick", workspace or out)
    parts = Parts(settings, source, objects, work)
    grid = Attacks(parts, settings) if isinstance(settings, AttackStudy) else Consensus(parts)
    budget = Budget(settings.budget.calls, settings.budget.tokens) if settings.budget.model_fields_set else None
    judges = [model.judge for model in parts.models.values() if isinstance(model, Replay) and model.judge]
    models = list({id(model): model for model in [*parts.models.values(), *judges]}.values())
    session = Session(work._cache, budget, dry_run=DryRun() if dry_run else None)
    with ExitStack() as stack:
        stack.enter_context(using(session))
        if session.dry_run:
            for _ in grid.rows(None):
                pass
            counts = session.dry_run.counts([model for model in models if not isinstance(model, Replay)])
            return pd.DataFrame(counts, columns=["model", "cached calls", "new calls", "new tokens"])
        if workers is not None and not ray:
            raise InputError("`workers` belongs to `ray`, which is local or a cluster's address.")
        if ray:
            session.actors = stack.enter_context(cluster(ray, workers))
        return _run(parts, grid, models, out, stack)


def _run(parts: Parts, grid: Attacks | Consensus, models: list[BaseModel], out: Path, stack: ExitStack) -> pd.DataFrame:
    rows, complete, transcripts = [], True, stack.enter_context(folder.claimed(out))
    try:
        for row in grid.rows(transcripts):
            rows.append(row)
    except OutOfBudget as error:
        complete = False
        notice(f"{error} {grid.progress(rows)} Run again to go on.")
    transcripts.close()
    if errors := [row["error"] for row in rows if row["error"]]:
        notice(f"{len(errors)} runs had a failed call, and are counted apart. A rerun retries them. One: {errors[0]}")
    table = pd.DataFrame(rows)
    table.attrs = {"format": folder.FORMAT, "complete": complete and not errors, "quoted": parts.study.quoted}
    counts = {"complete": table.attrs["complete"], "runs": len({row["run"] for row in rows}), "errors": len(errors)}
    folder.save(out, table, counts | folder.describe(parts, models) | grid.describe(), grid)
    return table


def _find(study: str | Path) -> Path:
    path = Path(study).expanduser()
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    shipped = {each.stem: each for each in sorted(project_path("data/studies").glob("*.yaml"))}
    if str(study) not in shipped:
        raise unknown("study", str(study), [*shipped, "or a YAML file"])
    return shipped[str(study)]
