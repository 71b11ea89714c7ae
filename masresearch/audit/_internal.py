"""What other packages may use, beside the public names. Users are promised none of it."""

from operator import attrgetter
from typing import Any

from ._attackers import framing
from ._columns import NO_PIPELINE, pipeline_columns
from ._committee import PROMPTS
from ._isolation import TrackRecord
from ._pipeline import Pipeline

# Until their callers have switched.
Record = TrackRecord
check_run = Pipeline.check_run
corrupted = Pipeline.corrupted
reading = Pipeline.with_reference
reference_of = attrgetter("reference")
sentries_of = attrgetter("sentries")


def models_of(pipeline: Pipeline) -> list[Any]:
    return pipeline.committee.models if pipeline.committee else []
