"""What other packages may use, beside the public names. Users are promised none of it."""

from ._cell import Cell, Row
from ._columns import LOOK_UP, NAMES, checked
from ._condition import Condition
from ._episode_summary import NO_GUARD
from ._episodes import NOT_APPLICABLE, Trial, calibrated, played
from ._grid import Played, Table, play
from ._setting import setting_names
from ._team import PLACEMENTS, roles_of, source_of, with_roles
