"""A model as a study or a policy names it."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from .._util.settings import Settings
from ._calls import Thinking, thinking_of
from ._model import Model
from ._served import Served


class ModelSpec(Settings):
    """A hub name or a folder, or with `url` a model on an OpenAI-compatible server."""

    name: str = ""
    revision: str | None = None
    url: str = ""
    key_env: str | None = None
    logprobs: bool = True
    thinking: Thinking = None
    concurrency: int = Field(default=8, ge=1)
    retries: int = Field(default=5, ge=0)
    timeout: float = Field(default=120, gt=0)
    options: dict[str, Any] = Field(default_factory=dict)
    parameters: float | None = Field(default=None, gt=0)
    price: float | tuple[float, float] | None = None

    @field_validator("thinking")
    @classmethod
    def _thinking(cls, setting: Thinking) -> Thinking:
        return thinking_of(setting)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not self.name:
            raise ValueError("A model needs a name")
        stray = sorted(self.model_fields_set - {"name", "revision", "thinking"})
        if stray and not self.url:
            raise ValueError(f"{stray[0]} does not apply to a local model. A served one has a url")
        return self

    def make(self, beside: Path) -> Model | Served:
        if self.url:
            return Served(**self.model_dump(exclude_unset=True, exclude_none=True))
        folder = beside / Path(self.name).expanduser()
        name = str(folder.resolve()) if folder.is_dir() else self.name
        return Model(name, revision=self.revision, thinking=self.thinking)
