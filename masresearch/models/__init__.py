"""Language models: local, served or replayed. Calls are batched, and kept in a call cache."""

from ._calls import CallError, Choose, Generate, Reply
from ._custom import Custom
from ._model import Model
from ._replay import Replay
from ._served import Served
from ._usage import Budget, OutOfBudget

__all__ = ["Budget", "CallError", "Choose", "Custom", "Generate", "Model", "OutOfBudget", "Replay", "Reply", "Served"]
