"""Running a study."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ..._formats.results import FORMAT
from ..._util.errors import InputError, unknown
from ..._util.files import project_path
from ..._util.names import blame_of
from ..._util.progress import notice
from ..._util.records import Recorder
from ..._util.settings import parse, read_yaml
from ...models import Budget, CallError, Model, OutOfBudget, Replay, Served
from ...models._check import ModelCheck, check_model
from ...models._ray import cluster
from ...models._session import DryRun, Session, using
from ...reports._tables import showing_its_overview
from ...studies._grid import Rows
from ..workspace import Workspace
from . import folder
from .attacks import Attacks
from .keys import plain
from .parts import Parts
from .schema import AttackStudy, schema_for
from .teams import Teams


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    workspace: Workspace | str | Path | None = None,
    dry_run: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    check: bool = False,
    **changes: Any,
) -> pd.DataFrame:
    """Run a grid. docs/studies.md explains its keys.

    Before the long work, each model is sent a few calls of each kind that the study needs. One that cannot do them
    stops the study, with the setting to change.

    Args:
        study: A YAML file, the name of a shipped one, or a dictionary like one. In a dictionary an object may stand for
            a name: a model, `Team`, `Prompts`, `Task`, graph, `Setting`, protocol, adversary, defence, `Sentry`,
            `Panel` or `Reference`. A study with `suites` plays tool-using episodes.
        out: The folder for the table, the transcripts and the manifest. Without one, they are not stored.
        workspace: Whose call cache, Fact dataset and sentries to use. By default they are in `out`. With neither,
            only a model with a cache of its own keeps its calls, and `fact` is that of `Workspace()`.
        dry_run: Make no call, and estimate the calls for each model.
        ray: "local" or a cluster's address, to run local models in Ray actors.
        workers: How many actors. By default one for each GPU, or else for each CPU.
        check: Only try the models, and estimate the study's calls, tokens and time.
        **changes: Replace the study's keys.

    Returns:
        A row for each cell, seed, question and round, or for each agent, defence and episode. If the budget runs out,
        it holds the questions that were finished, and `attrs["complete"]` is False. With `dry_run` or `check`, a row
        for each model. A notebook shows the whole table as its overview.
    """
    source = "the study" if isinstance(study, Mapping) else _find(study)
    given = study if isinstance(study, Mapping) else read_yaml(Path(source))
    values = plain({**given, **changes})
    settings = parse(schema_for(values), values, source)
    if workers is not None and not ray:
        raise InputError("`workers` belongs to `ray`, which is local or a cluster's address.")
    work = workspace if isinstance(workspace, Workspace) else Workspace(out=workspace or out)
    parts = Parts(settings, source, work, work.cache if workspace or out else None)
    with _naming_the_function(), ExitStack() as stack:
        grid = Attacks(parts, settings) if isinstance(settings, AttackStudy) else Teams(parts, settings)
        if dry_run:
            return _estimate(grid, parts)
        budget = Budget(**settings.budget.model_dump()) if settings.budget.model_fields_set else None
        session = Session(parts.cache, budget)
        stack.enter_context(using(session))
        if ray:
            session.workers = stack.enter_context(cluster(ray, workers))
        if check:
            return _check(grid, parts)
        return _run_into(Path(out).expanduser(), grid, parts) if out else _run(grid, parts, None)


@contextmanager
def _naming_the_function() -> Iterator[None]:
    """An exception in a user's function is the user's mistake. Its traceback stays, as the cause."""
    try:
        yield
    except Exception as error:
        blame = blame_of(error)
        if not blame or isinstance(error, CallError | OutOfBudget):
            raise
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{cause.rstrip('.')}. {blame} Finished calls are kept.") from error


def _run(grid: Attacks | Teams, parts: Parts, records: Recorder | None) -> pd.DataFrame:
    found = Rows()
    complete = True
    try:
        _try_models(grid)
        for played in grid.play(dry=False):
            if records and played.record:
                records.add(grid.line(played, records.number))
            found.add(played)
    except OutOfBudget as error:
        complete = False
        notice(f"{error} {grid.progress(found.rows)} Run again to go on.")
    errors = [row["error"] for row in found.rows if row["error"]]
    if errors:
        notice(f"{len(errors)} runs had a failed call, and are counted apart. A rerun retries them. One: {errors[0]}")
    table = folder.without_keys(found.table(grid.declaration), parts)
    table.attrs = {"format": FORMAT, "complete": complete and not errors, "quoted": parts.study.quoted}
    return showing_its_overview(table)


def _run_into(out: Path, grid: Attacks | Teams, parts: Parts) -> pd.DataFrame:
    with folder.claimed(out, parts) as records:
        table = _run(grid, parts, records)
        records.close()
        counts = {
            "complete": table.attrs["complete"],
            "runs": table["run"].nunique() if len(table) else 0,
            "errors": int((table["error"] != "").sum()) if len(table) else 0,
        }
        folder.save(out, table, counts | folder.describe(parts) | grid.describe(), grid)
    return table


def _try_models(grid: Attacks | Teams) -> list[ModelCheck]:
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


def _estimate(grid: Attacks | Teams, parts: Parts) -> pd.DataFrame:
    dry_run = DryRun()
    with using(Session(parts.cache, dry_run=dry_run)):
        for model, kinds in grid.needs().items():
            check_model(model, kinds)  # a run makes these calls too
        for _ in grid.play(dry=True):
            pass
    counts = dry_run.counts([model for model in parts.models if not isinstance(model, Replay)])
    return pd.DataFrame(counts, columns=["model", "cached calls", "new calls", "new tokens"])


def _check(grid: Attacks | Teams, parts: Parts) -> pd.DataFrame:
    rows = [
        [check.model, check.answers, check.mass, check.discerns, 1 / check.pace if check.pace else float("nan")]
        for check in _try_models(grid)
    ]
    checks = pd.DataFrame(rows, columns=["model", "answers", "on the choices", "tells true from false", "tokens/s"])
    table = checks.drop_duplicates("model").merge(_estimate(grid, parts), "right", on="model")
    return table.assign(minutes=table["new tokens"] / table["tokens/s"].astype(float) / 60)


def _find(study: str | Path) -> Path:
    path = Path(study).expanduser()
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    shipped = {each.stem: each for each in sorted(project_path("data/studies").glob("*.yaml"))}
    if str(study) not in shipped:
        raise unknown("study", str(study), [*shipped, "or a YAML file"])
    return shipped[str(study)]
