"""What other packages may use, beside the public names. Users are promised none of it."""

from ._ask import printable
from ._checks.judges import windows
from ._event import USER
from ._interceptor import needs
from ._logs.calibration import set_thresholds
from ._logs.records import read
from ._payload import arguments, as_text
from ._policy.schema import BY_CODE, CHECKS, REDACTING, SENTRIES
