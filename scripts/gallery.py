"""Writes figures/README.md again, after a benchmark has changed what the folder holds."""

from pathlib import Path

from masresearch.reports._internal import write_gallery

write_gallery(Path(__file__).parent.parent)
