"""What other packages may use, beside the public names. Users are promised none of it."""

from ._defence import Defence
from ._prompts import replaced_prompts, stated
from ._records import Round, Spent
from ._run import MEMORIES, Adversary, Protocol, Run
from ._transcript import TRANSCRIPTS, letter, to_line
