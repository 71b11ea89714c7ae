"""What other packages may use, beside the public names. Users are promised none of it."""

from ._defence import Cost, Defence, Ruling, Withheld
from ._delivery import senders_named
from ._network import MEMORIES
from ._prompts import replaced_prompts, stated
from ._records import Round, Spent
from ._run import Adversary, Protocol, Run
from ._transcript import TRANSCRIPTS, letter, to_line
