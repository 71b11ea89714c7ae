"""What other packages may use, beside the public names. Users are promised none of it."""

from . import _hub as hub
from ._base import BaseModel, ask, cache_of, identity_of
from ._cache import Cache
from ._calls import Call, Read, WithTools, with_system
from ._check import ModelCheck, check_model
from ._dry_run import DryRun, MadeUp
from ._model import hardware
from ._ray import cluster
from ._replay import RecordedAnswer, distinct_answers, recorded, recording
from ._session import Session, using
from ._spec import ModelSpec
from ._usage import Usage, charge, is_metered, metered, parameters_of
from ._yes_no import chance_of_yes, judge, yes_no
