"""What other packages may use, beside the public names. Users are promised none of it."""

from . import _baselines as baselines
from ._agents import Live, obey
from ._guarded import Guarded
from ._play import Agent, play
from ._rewordings import REWORDINGS, reworded
from ._scene import Gate, Guardrail
from ._trace import TRACES, to_line
