"""Who hears whom: topologies, their robustness, and their central nodes."""

from ._centrality import centrality
from ._robustness import robustness, witness
from ._topologies import TOPOLOGIES, topology

__all__ = ["TOPOLOGIES", "centrality", "robustness", "topology", "witness"]
