"""Writes figures/README.md again. It links to no PDF or LaTeX file, as those are not committed."""

from pathlib import Path

from masresearch.reports._gallery import write_gallery

write_gallery(Path(__file__).parent.parent, kinds=["csv"])
