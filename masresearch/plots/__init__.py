"""Figures in one style: a DataFrame in, a matplotlib Figure out. Bars are 95% intervals.

Every plot takes `ax` or `size`, `palette` and `labels`. A protocol or a defence has one colour and marker in all.
"""

from ._canvas import save, subplots
from ._cells import heatmap, matrix, phase
from ._charts import curves, dots, scatter
from ._detection import histogram, roc
from ._isolation import isolation
from ._networks import graphs, witness
from ._plot import plot
from ._routes import routes
from ._runs import rounds, spread
from ._tradeoff import tradeoff

__all__ = [
    "curves",
    "dots",
    "graphs",
    "heatmap",
    "histogram",
    "isolation",
    "matrix",
    "phase",
    "plot",
    "roc",
    "rounds",
    "routes",
    "save",
    "scatter",
    "spread",
    "subplots",
    "tradeoff",
    "witness",
]
