"""Figures in one style: a DataFrame in, a matplotlib Figure out. Whiskers are 95% intervals.

`plot`, `heatmap` and `scatter` draw any study's table or summary. The others draw a detector's scores, graphs and runs.
Every plot takes `ax` or `size`, `palette` and `labels`. A protocol or a defence has one colour and marker in all.
"""

from ._canvas import combine, save, subplots
from ._detection import histogram, roc
from ._heatmap import heatmap
from ._networks import graphs, routes, witness
from ._plot import plot, scatter
from ._runs import isolation, rounds, spread

__all__ = [
    "combine",
    "graphs",
    "heatmap",
    "histogram",
    "isolation",
    "plot",
    "roc",
    "rounds",
    "routes",
    "save",
    "scatter",
    "spread",
    "subplots",
    "witness",
]
