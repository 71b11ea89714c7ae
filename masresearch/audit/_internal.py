"""What other packages may use, beside the public names. Users are promised none of it."""

from ._attackers import framing
from ._columns import NO_PIPELINE, pipeline_columns
from ._committee import PROMPTS
from ._isolation import TrackRecord
