"""What other packages may use, beside the public names. Users are promised none of it."""

from ._monitor import find_shift, observe
from ._panel import check_panel_size, sentry_label
from ._rows import as_rows, independent, keys
