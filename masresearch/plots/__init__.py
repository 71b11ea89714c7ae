"""Figures in one style: a DataFrame in, a Figure out. Bars are 95% intervals."""

from ._charts import curves, dots, histogram, scatter
from ._detection import matrix, roc
from ._networks import graphs, rounds, witness
from ._phase import phase
from ._routes import routes
from ._style import save
from ._tradeoff import tradeoff

__all__ = [
    "curves",
    "dots",
    "graphs",
    "histogram",
    "matrix",
    "phase",
    "roc",
    "rounds",
    "routes",
    "save",
    "scatter",
    "tradeoff",
    "witness",
]
