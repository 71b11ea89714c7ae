"""What agents are asked: the Fact dataset, the commonsense sets, or questions of your own."""

from ._answers import same_answer
from ._commonsense import commonsense
from ._documents import Documents
from ._fact.dataset import Fact
from ._guard.cases import guard_cases
from ._reference import Passage, Reference
from ._task import Question, Task

__all__ = ["Documents", "Fact", "Passage", "Question", "Reference", "Task", "commonsense", "guard_cases", "same_answer"]
