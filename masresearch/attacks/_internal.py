"""What other packages may use, beside the public names. Users are promised none of it."""

from . import _defences as baselines
from ._agents import Live, obey
from ._defences import Guarded
from ._episode import REWORDINGS, reworded
from ._play import Mover, play
from ._play import Mover as Agent
from ._scene import Gate, Guardrail
from ._trace import TRACES, to_line
