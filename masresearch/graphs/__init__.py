"""Who hears whom: topologies, their robustness, and their central nodes."""

from ._bounds import Bounds, robustness_bounds
from ._read import read_graph
from ._robustness import robustness, witness
from ._strengthen import edges_to_add
from ._topologies import TOPOLOGIES, centrality, topology

__all__ = [
    "TOPOLOGIES",
    "Bounds",
    "centrality",
    "edges_to_add",
    "read_graph",
    "robustness",
    "robustness_bounds",
    "topology",
    "witness",
]
