"""How a sentry is trained."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field

from .._util.settings import Settings, parse, read_yaml
from ..models import _hub as hub
from ._base import Base
from ._cascade import checked_band

if TYPE_CHECKING:
    from peft import LoraConfig


_ONLY_IF_SET = ("revision", "layers", "tags", "second")


class SecondStage(Settings):
    """A larger model, which is trained on the same rows and reads what the first is unsure of.

    Attributes:
        base: As in `Recipe`.
        revision: As in `Recipe`.
        layers: As in `Recipe`.
        learning_rate: As in `Recipe`.
        rank: As in `Recipe`.
        band: As in `Sentry.cascade`.
    """

    base: str
    revision: str | None = None
    layers: int | None = Field(default=None, ge=1)
    learning_rate: float = Field(default=5e-4, gt=0)
    rank: int = Field(default=8, ge=1)
    band: Annotated[tuple[float, float], AfterValidator(checked_band)] = (0.05, 1.0)


class Recipe(Settings):
    """How a sentry is trained and certified.

    Attributes:
        epochs: Passes over the training rows.
        batch_size: Rows in a step, over all processes together.
        learning_rate: At its peak.
        rank: Of the LoRA adapter.
        fpr: The false-positive rate to certify.
        confidence: The chance that the certificate holds.
        seed: Of every draw.
    """

    base: str
    """A hub name or a folder. A model that already does entailment needs the fewest rows."""
    revision: str | None = None
    """The commit, tag or branch of the base on the hub. Its latest, if not set."""
    layers: int | None = Field(default=None, ge=1)
    """How many of the base's layers to keep, from the first. Half of a chat model's are enough. All, if not set."""
    rows: int | None = Field(default=None, ge=2)
    """How many of the training rows to use, drawn by the seed. All, if not set."""
    calibration_rows: int | None = Field(default=None, ge=1)
    """How many of the benign calibration rows to use, from the top. All, if not set."""
    test_rows: int | None = Field(default=None, ge=1)
    """How many of the test rows the report uses, drawn at random. All, if not set."""
    epochs: int = Field(default=1, ge=1)
    batch_size: int = Field(default=16, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    rank: int = Field(default=8, ge=1)
    window: int | None = Field(default=None, ge=16, le=248)
    """The tokens that are read at once. If not set, enough for 98% of the training rows, from 48 to 240."""
    tags: bool = False
    """Label each token, so that a verdict's spans are exact. A row to flag then needs a `span`, as (start, end)."""
    floor: float = Field(default=0.0, ge=0, lt=1)
    """The lowest threshold that calibration may set. A higher threshold keeps the promise, with room for drift."""
    fpr: float = Field(default=0.01, gt=0, lt=1)
    confidence: float = Field(default=0.95, gt=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    second: SecondStage | None = None
    """Makes the sentry a cascade of two models, which is certified as one."""
    data: str | None = None
    """For `sentry train RECIPE`: fact, a guard channel, or a table or Fact folder, from the recipe's own folder."""
    sources: tuple[str, ...] = ()
    """For a guard channel, the sets to train on."""
    hold_out: tuple[str, ...] = ()
    """For a guard channel, the attack families and the sets that are only tested on."""

    @classmethod
    def from_file(cls, path: str | Path) -> "Recipe":
        """Read the YAML file `path`."""
        return parse(cls, read_yaml(Path(path)), path)

    def identity(self) -> dict[str, Any]:
        """The fields whose hash a stored sentry has. Some count only if they are set, as not every version had them."""
        return {name: value for name, value in self.model_dump().items() if value or name not in _ONLY_IF_SET}

    def lora_config(self) -> "LoraConfig":
        """The peft configuration that training uses. It loads the base model, to find its layers and its head."""
        revision = hub.resolve(self.base, self.revision)
        return Base(self.base, revision, tags=self.tags, layers=self.layers).lora(self.rank)
