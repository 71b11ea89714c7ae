"""Running a study."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ..._util.errors import InputError, unknown
from ..._util.files import project_path
from ..._util.names import blame_of
from ..._util.progress import notice
from ..._util.settings import parse, read_yaml
from ...models import Budget, CallError, OutOfBudget, Replay
from ...models._internal import BaseModel, Session, cluster, using
from ...studies._internal import Table
from ..workspace import Workspace
from . import folder, preflight
from .attack_schema import AttackStudy
from .attacks import Attacks
from .parts import Parts
from .schema import Study, set_aside
from .teams import Teams


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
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
            a name: a model, `Team`, `Prompts`, `Task`, graph, protocol, adversary, defence, `Sentry`, `Panel` or
            `Reference`. A study with `suites` plays tool-using episodes.
        out: The folder for the table, the transcripts and the manifest.
        workspace: Whose call cache, Fact dataset and sentries to use. By default they are in `out`.
        dry_run: Make no call, and estimate the calls for each model.
        ray: "local" or a cluster's address, to run local models in Ray actors.
        workers: How many actors. By default one for each GPU, or else for each CPU.
        check: Only try the models, and estimate the study's calls, tokens and time.
        **changes: Replace the study's keys.

    Returns:
        A row for each cell, seed, question and round, or for each agent, defence and episode. If the budget runs out,
        it holds the questions that were finished, and `attrs["complete"]` is False. With `dry_run` or `check`, a row
        for each model.
    """
    source = "the study" if isinstance(study, Mapping) else _find(study)
    objects: dict[str, Any] = {}
    values = set_aside({**(study if isinstance(study, Mapping) else read_yaml(Path(source))), **changes}, objects)
    schema = AttackStudy if values.keys() & {"suites", "agents"} else Study
    settings = parse(schema, values, source)
    out = Path(out).expanduser()
    work = workspace if isinstance(workspace, Workspace) else Workspace(out=workspace or out)
    if workers is not None and not ray:
        raise InputError("`workers` belongs to `ray`, which is local or a cluster's address.")
    with _naming_the_function(), ExitStack() as stack:
        parts = Parts(settings, source, objects, work)
        grid = Attacks(parts, settings) if isinstance(settings, AttackStudy) else Teams(parts)
        judges = [model.judge for model in parts.models.values() if isinstance(model, Replay) and model.judge]
        models = list({id(model): model for model in [*parts.models.values(), *judges]}.values())
        if dry_run:
            return preflight.estimate(grid, models, work._cache)
        budget = Budget(settings.budget.calls, settings.budget.tokens) if settings.budget.model_fields_set else None
        session = Session(work._cache, budget)
        stack.enter_context(using(session))
        if ray:
            session.actors = stack.enter_context(cluster(ray, workers))
        if check:
            return preflight.report(grid, models, work._cache)
        return _run(parts, grid, models, out, stack)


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


def _run(parts: Parts, grid: Attacks | Teams, models: list[BaseModel], out: Path, stack: ExitStack) -> pd.DataFrame:
    found = Table()
    complete = True
    records = stack.enter_context(folder.claimed(out))
    try:
        preflight.try_models(grid)
        for played in grid.play(dry=False):
            if played.record:
                records.write(grid.line(played))
            found.add(played)
    except OutOfBudget as error:
        complete = False
        notice(f"{error} {grid.progress(found.rows)} Run again to go on.")
    records.close()
    errors = [row["error"] for row in found.rows if row["error"]]
    if errors:
        notice(f"{len(errors)} runs had a failed call, and are counted apart. A rerun retries them. One: {errors[0]}")
    table = found.frame()
    runs = len({row["run"] for row in found.rows})
    table.attrs = {"format": folder.FORMAT, "complete": complete and not errors, "quoted": parts.study.quoted}
    counts = {"complete": table.attrs["complete"], "runs": runs, "errors": len(errors)}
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
