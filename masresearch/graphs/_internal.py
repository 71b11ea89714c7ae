"""What other packages may use, beside the public names. Users are promised none of it."""

from ._bounds import at_least
from ._robustness import is_robust
from ._topologies import check_f, warn_if_weak
