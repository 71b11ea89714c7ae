"""What other packages may use, beside the public names. Users are promised none of it."""

from ._defence import Cost, Post, Ruling
from ._records import Round
from ._run import Adversary, Protocol
from ._transcript import TRANSCRIPTS, letter, to_line
