"""What other packages may use, beside the public names. Users are promised none of it."""

from ._canvas import render, width_of
from ._metrics import Unit, settings, unit
from ._style import label
