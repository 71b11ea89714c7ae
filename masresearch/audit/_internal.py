"""What other packages may use, beside the public names. Users are promised none of it."""

from ._attackers import framing
from ._committee import PROMPTS
from ._isolation import Record
from ._pipeline import check_run
from ._variants import NO_PIPELINE, corrupted, models_of, pipeline_columns, reading, reference_of, sentries_of
