"""What other packages may use, beside the public names. Users are promised none of it."""

from ._auditor import Auditor, Vote
from ._committee import PROMPTS
