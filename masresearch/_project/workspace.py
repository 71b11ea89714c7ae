"""A run's folder: it builds what is missing, and keeps what is finished."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from filelock import FileLock

from .._util.errors import InputError, unknown
from .._util.files import shipped_path, write_csv
from .._util.seeds import digest
from ..audit import Committee
from ..audit._committee import PROMPTS
from ..models import Model
from ..models._cache import Cache
from ..network import Role, Transcript
from ..reports._gallery import save_figure, save_table
from ..sentries import Panel, Recipe, Sentry
from ..sentries._folder import claim
from ..sentries._train import train_on_rows
from ..sources._upstream import present
from ..stats import fewest_rows
from ..studies import Team
from ..tasks import Fact, Task, commonsense
from ..tasks._fact.dataset import fingerprint, is_current
from . import profiles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PROFILE = "MASRESEARCH_PROFILE"
OUT = "MASRESEARCH_OUT"
NOTEBOOK = "JPY_SESSION_NAME"  # JupyterLab sets it to the path of the notebook, and so does `reproduce`
STORED_PROFILE = Path("results", "profile.yaml")
_CALIBRATION = "Fact, calibration split"


class Workspace:
    """The dataset, sentries and models of a profile, in the folder `out`.

    Args:
        profile: A shipped profile's name, or a YAML file. By default the one that `masresearch reproduce` left in the
            folder, or that it runs the notebook with, or else `quick`.
        out: By default the folder of that run, or else `runs/<profile>`, beside the `notebooks` folder if that is
            where you are.

    Attributes:
        profile: Its settings.
        name: The profile's name.
        folder: Where everything is kept.
        maker: What the gallery lists saved figures and tables under, as a path in the folder. It is the running
            notebook, and a script may set it to its own.
    """

    def __init__(self, profile: str | Path | None = None, out: str | Path | None = None) -> None:
        home = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
        given = Path(out).expanduser().resolve() if out else None
        named = profile or os.environ.get(PROFILE)

        # An earlier run has left its profile in `out`, or around the executed copy of a notebook.
        earlier = None
        if not profile and given and (given / STORED_PROFILE).exists():
            earlier = given
        elif not named and (home / STORED_PROFILE).exists():
            earlier = home

        if earlier:
            self.profile = profiles.load(earlier / STORED_PROFILE)
            self.name = earlier.name
        else:
            self.profile = profiles.load(named or "quick")
            self.name = Path(named or "quick").stem
        default = earlier or home / "runs" / self.name
        self.folder = Path(given or os.environ.get(OUT) or default).expanduser().resolve()

        notebook = Path(os.environ.get(NOTEBOOK, ""))
        self.maker = f"notebooks/{notebook.name}" if notebook.suffix == ".ipynb" else ""
        # If nobody said which profile this folder has, a sentry of another recipe in it is not ours to move.
        self._profile_is_a_guess = given is not None and not profile and earlier != given
        self._models: dict[str, Model] = {}
        self._sentries: dict[tuple[str, Recipe], Sentry] = {}

    def __repr__(self) -> str:
        return f"Workspace({self.name!r})"

    @cached_property
    def fact(self) -> Fact:
        """The Fact dataset, which is generated if the folder lacks it."""
        folder = self.folder / "data" / "fact"
        with self._lock("dataset"):
            if (folder / "fact.json").exists() and is_current(Fact(folder), self.profile.seed):
                return Fact(folder)
            return Fact.build(folder, self.profile.seed)

    @cached_property
    def cache(self) -> Cache:
        """The run's store of model calls and sentry scores."""
        return Cache(self.folder / "cache" / "calls.sqlite")

    def model(self, name: str) -> Model:
        """The local model with this hub `name` or folder, behind this run's call cache."""
        if name not in self._models:
            self._models[name] = Model(name, cache=self.folder / "cache" / "calls.sqlite")
        return self._models[name]

    def team(self, task: str = "fact") -> Team:
        """The profile's agents for a `task`, which is fact, commonsense or tour."""
        teams = {"fact": self.profile.agents, "commonsense": self.profile.commonsense_agents, "tour": self.profile.tour}
        if task not in teams:
            raise unknown("task", task, teams)
        agents = teams[task]
        strong = Role("strong", self.model(agents.strong), agents.strong_knows, agents.digest)
        weak = Role("weak", self.model(agents.weak), agents.weak_knows, agents.digest)
        return Team(strong, weak, reasons=task != "commonsense")

    def recorded_debate(self, protocol: str = "sac") -> Transcript:
        """A recording of served chat models on one question, under the `protocol` sac or debate. It calls no model."""
        folder = shipped_path("data/recorded_debate")
        runs = pd.read_csv(folder / "runs.csv", dtype=str, index_col="protocol")
        if protocol not in runs.index:
            raise unknown("recorded protocol", protocol, runs.index)
        title = f"A recording of {protocol} among {runs['models'][protocol]}"
        return replace(Transcript.load(folder, runs["run"][protocol]), title=title)

    def commonsense(self) -> Task | None:
        """The profile's commonsense questions, if MASRESEARCH_DATA holds the sets."""
        n = self.profile.consensus.commonsense_questions
        return commonsense(n, seed=self.profile.seed) if n and present("commonsense") else None

    def sentry(self, recipe: Recipe | None = None) -> Sentry:
        """The Fact sentry, trained if it is missing. One from a `recipe` of your own is kept in a folder beside it."""
        if recipe is None or recipe == self.profile.sentry:
            return self._sentry("fact", self.profile.sentry)
        return self._sentry(f"fact-{digest(recipe.identity())[:8]}", recipe)

    def untrained(self) -> Sentry:
        """The Fact sentry's base model, certified on as many rows as the panel."""
        recipe = self.profile.sentry
        bare = replace(Sentry.untrained(recipe.base, self.fact.reference), cache=self.cache)
        return bare.calibrate(self._benign(), fpr=recipe.fpr, confidence=recipe.confidence, data=_CALIBRATION)

    def panel(self, size: int | None = None) -> Panel:
        """The Fact sentry and others, each trained on rows of its own, certified for panels of `size`."""
        main = self.sentry()
        recipe = self.profile.sentry
        pool = self.profile.pool
        members = [main]
        for member in range(1, pool.size):
            # In a panel a member's own threshold goes unused, so it gets the cheapest certificate.
            fewest = fewest_rows(recipe.fpr, recipe.confidence)
            own = recipe.replace(seed=recipe.seed + member, rows=pool.rows, calibration_rows=fewest)
            if pool.from_scratch:
                members.append(self._sentry(f"pool-{member}", own))
            else:
                gentler = own.replace(learning_rate=recipe.learning_rate / 3)
                members.append(self._sentry(f"pool-{member}", gentler, start=main))
        return Panel.calibrate(
            members,
            size or pool.panel,
            self._benign(),
            fpr=recipe.fpr,
            confidence=recipe.confidence,
            data=_CALIBRATION,
            seed=self.profile.seed,
        )

    def committee(self) -> Committee:
        """The profile's committee, which reads Fact's reference."""
        return Committee(self.model(self.profile.committee), self.fact.reference, PROMPTS[: self.profile.pool.size])

    def figure(self, name: str, figure: "Figure", table: pd.DataFrame | None = None, caption: str = "") -> "Figure":
        """Save a figure as PDF and PNG, with its numbers as CSV.

        Args:
            name: Of the files, in figures/.
            figure: From `plots`, or any of matplotlib's.
            table: The numbers behind it. By default the rows that `plots` drew.
            caption: A sentence on what it shows, for the gallery and the report.

        Returns:
            The figure.
        """
        save_figure(self.folder, name, figure, table, caption, self.maker)
        return figure

    def table(self, name: str, table: pd.DataFrame, caption: str = "") -> pd.DataFrame:
        """Save a finished `table` as figures/`name` in CSV and LaTeX, with a `caption` as for a figure. Return it."""
        save_table(self.folder, name, table, caption, self.maker)
        return table

    def result(self, name: str, table: pd.DataFrame) -> None:
        """Save a study's `table` as results/`name` in CSV."""
        write_csv(self.folder / "results" / f"{name}.csv", table)

    def _benign(self) -> pd.Series:
        rows = self.fact.statements("calibration")
        return rows["text"][rows["label"] == 0].iloc[: self.profile.pool.calibration]

    def _sentry(self, name: str, recipe: Recipe, start: Sentry | None = None) -> Sentry:
        if (name, recipe) not in self._sentries:
            with self._lock(name):
                self._sentries[name, recipe] = self._load_or_train(self.folder / "sentries" / name, recipe, start)
        return self._sentries[name, recipe]

    def _load_or_train(self, folder: Path, recipe: Recipe, start: Sentry | None) -> Sentry:
        parent = start.scorer.id if start else None
        source = digest(recipe.identity(), fingerprint(self.fact), parent)[:16]
        if (folder / "sentry.json").exists():
            kept = Sentry.load(folder)
            if kept.training.get("source") == source:
                return replace(kept, reference=self.fact.reference, cache=self.cache)
            if self._profile_is_a_guess:
                raise InputError(
                    f"{folder} was not trained under the profile {self.name!r}, and its workspace names no other. "
                    "Pass Workspace(profile, folder), or choose another folder."
                )
            _set_aside(folder)  # it took long to train, and figures may rest on it
        claim(folder, overwrite=False)
        rows = self.fact.statements("train")
        calibration = self.fact.statements("calibration")
        checkpoint = self.folder / "cache" / f"{folder.name}.checkpoint"
        sentry = train_on_rows(
            recipe, rows, calibration, self.fact.reference, _CALIBRATION, start, self.cache, checkpoint
        )
        sentry = replace(sentry, training={**sentry.training, "source": source})
        sentry.save(folder)
        checkpoint.unlink(missing_ok=True)
        return sentry

    def _lock(self, name: str) -> FileLock:
        """Two notebooks may be open at once."""
        try:
            (self.folder / "cache").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write in {self.folder}: {error.strerror}.") from error
        return FileLock(self.folder / "cache" / f"{name}.lock")


def _set_aside(folder: Path) -> None:
    """Rename it to the first of `<name>.old1`, `<name>.old2` and so on that is free."""
    number = 1
    while folder.with_name(f"{folder.name}.old{number}").exists():
        number += 1
    folder.rename(folder.with_name(f"{folder.name}.old{number}"))
