"""How a team is defended in one cell of a grid."""

from dataclasses import dataclass, replace
from typing import Any

from .._util.errors import InputError
from .._util.names import described
from .._util.seeds import digest
from ..audit import Pipeline
from ..audit._internal import NO_PIPELINE, pipeline_columns, reading, reference_of
from ..network._internal import Defence
from ..sentries import Sentry
from ..sentries._internal import sentry_label
from ..tasks import Reference, Task
from ._columns import LOOK_UP, NONE
from ._coverage import covering


@dataclass(frozen=True)
class Condition:
    name: str = "none"
    defence: Defence | None = None
    """Stands between senders and listeners."""
    scorer: Sentry | None = None
    """Scores claims in the place of each honest agent's model."""
    control: Reference | None = None
    """Each honest agent's model reads it when it scores."""
    look_up: Reference | None = None
    """No agent plays: the answer is looked up here."""
    corrupt: int = 0
    coverage: float = 1.0
    whole: Reference | None = None
    """The reference before `covering` took anything out."""

    @property
    def pipeline(self) -> Pipeline | None:
        return self.defence if isinstance(self.defence, Pipeline) else None

    @property
    def reference(self) -> Reference | None:
        """What it knows, so that the table can show what that would answer alone."""
        of_pipeline = self.pipeline and reference_of(self.pipeline)
        return self.look_up or of_pipeline or (self.scorer and self.scorer.reference) or self.control or None

    def covering(self, task: Task, share: float, seed: int) -> "Condition":
        """With references that know about a seeded share of the questions only."""
        if share == 1:
            return self
        if not self.reference:
            raise InputError("Coverage below 1 needs a reference, and this defence has none.")

        def less(reference: Any) -> Any:
            return reference and covering(reference, task, share, seed)

        defence = self.defence
        scorer = self.scorer
        if self.pipeline and reference_of(self.pipeline):
            defence = reading(self.pipeline, less(reference_of(self.pipeline)))
        if scorer:
            scorer = replace(scorer, reference=less(scorer.reference))
        references = less(self.control), less(self.look_up)
        return Condition(self.name, defence, scorer, *references, self.corrupt, share, self.reference)

    def columns(self) -> dict[str, Any]:
        known = self.whole or self.reference
        return {
            "defence": self.name,
            "defence kind": self._kind(),
            "coverage": float(self.coverage) if known else 0.0,
            "corrupt": self.corrupt,
            "scorer": sentry_label([self.scorer], self.scorer.threshold) if self.scorer else "",
            "reference": _label(known) if known else "",
            **(pipeline_columns(self.pipeline) if self.pipeline else NO_PIPELINE),
        }

    def _kind(self) -> str:
        if self.look_up:
            return LOOK_UP
        parts: dict[str, Any] = {"scorer": self.scorer, "control": self.control}
        if self.defence:
            parts["pipeline" if self.pipeline else described(self.defence)] = self.defence
        return " and ".join(name for name, part in parts.items() if part) or NONE


def _label(reference: Reference) -> str:
    texts = "\n".join(passage.text for passage in reference.passages)
    return f"{len(reference.passages)} passages {digest(type(reference).__name__, texts)[:8]}"
