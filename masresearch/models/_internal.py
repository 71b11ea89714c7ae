"""What other packages may use, beside the public names. Users are promised none of it."""

from . import _hub as hub
from ._base import BaseModel, ask, parameters_of
from ._cache import Cache
from ._calls import Call, Read, WithTools, chance_of_yes, with_system, yes_no
from ._check import ModelCheck, check_model
from ._ray import cluster
from ._replay import recorded, recording
from ._session import DryRun, MadeUp, Session, using
from ._spec import ModelSpec
from ._usage import Usage, charge, is_metered, metered
