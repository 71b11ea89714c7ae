"""Studies from a file or a dictionary: the grid, its run, and its folder."""

from .run import run_study

__all__ = ["run_study"]
