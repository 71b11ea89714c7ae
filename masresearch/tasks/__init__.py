"""What agents are asked: the Fact dataset, public question sets, or questions of your own."""

from .._retrieval.documents import Documents
from .._retrieval.reference import Passage, Reference
from .._util.replies import final_answer
from ._answers import same_answer
from ._fact.dataset import Fact
from ._guard.cases import guard_cases
from ._public import commonsense, commonsenseqa, gsm8k, math500, mmlu, truthfulqa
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
    "commonsenseqa",
    "final_answer",
    "from_table",
    "gsm8k",
    "guard_cases",
    "math500",
    "mmlu",
    "same_answer",
    "truthfulqa",
]
