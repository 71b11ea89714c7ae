"""What other packages may use, beside the public names. Users are promised none of it."""

from ._adapter import needs
from ._calibration import set_thresholds
from ._checks.judges import windows
from ._event import SPOKEN, USER
from ._guard import printable
from ._logs import read_log
from ._payload import arguments, as_text
from ._policy import BY_CODE, CHECKS, REDACTING, SENTRIES
