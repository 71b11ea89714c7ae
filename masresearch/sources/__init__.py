"""The one reader of users' tables, and loaders of the public data sets."""

from ._labelled import Columns, read_table
from ._public import available, load

__all__ = ["Columns", "available", "load", "read_table"]
