"""What agents are asked: the Fact dataset, the commonsense sets, or questions of your own."""

from ._commonsense import commonsense
from ._fact.dataset import Fact
from ._reference import Passage, Reference
from ._task import Question, Task

__all__ = ["Fact", "Passage", "Question", "Reference", "Task", "commonsense"]
