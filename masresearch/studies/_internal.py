"""What other packages may use, beside the public names. Users are promised none of it."""

from ._coverage import covering
from ._episode_summary import NO_GUARD
from ._episodes import NOT_APPLICABLE, Trial, calibrated, played
from ._grid import Cell, Row, play
from ._summary import KEYS
from ._team import PLACEMENTS
