"""What other packages may use, beside the public names. Users are promised none of it."""

from ._ask import printable
from ._calibration import set_thresholds
from ._judges import windows
from ._payload import as_text
from ._policy import BY_CODE, CHECKS, SENTRIES
from ._records import read
from ._rules import USER
from ._seat import needs
