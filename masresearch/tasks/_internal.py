"""What other packages may use, beside the public names. Users are promised none of it."""

from .._util.replies import final_answer
from ._answers import compare, number
from ._fact.dataset import fingerprint, is_current
from ._fact.own import to_check_on, to_train_on
from ._guard.cases import CHANNELS, GENERATED, known_sources
from ._task import grade, in_split, take_in_turn, wrong_answers
