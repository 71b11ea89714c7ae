"""Language models: local, batched, and behind a call cache."""

from ._calls import Choose, Generate, Reply
from ._model import Model

__all__ = ["Choose", "Generate", "Model", "Reply"]
