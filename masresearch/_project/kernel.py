"""Moved to reproduce.py."""

from .reproduce import NotebookError

__all__ = ["NotebookError"]
