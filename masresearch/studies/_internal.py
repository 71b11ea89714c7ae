"""What other packages may use, beside the public names. Users are promised none of it."""

from ._episodes import NO_GUARD, NOT_APPLICABLE
from ._table import LOOK_UP, NAMES
