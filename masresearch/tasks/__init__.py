"""What agents are asked: the Fact dataset, public question sets, or questions of your own."""

from .._retrieval.documents import Documents
from .._retrieval.reference import Passage, Reference
from .._util.replies import final_answer
from ._answers import same_answer
from ._fact.dataset import Fact
from ._guard.cases import guard_cases
from ._public import commonsense, gsm8k, math500, truthfulqa
from ._table import from_table
from ._task import Question, Task

__all__ = [
    "Documents",
    "Fact",
    "Passage",
    "Question",
    "Reference",
    "Task",
    "commonsense",
    "final_answer",
    "from_table",
    "gsm8k",
    "guard_cases",
    "math500",
    "same_answer",
    "truthfulqa",
]
