"""What other packages may use, beside the public names. Users are promised none of it."""

from .._util.decoding import decode, read_text, unreadable
from ._folder import locate, present
from ._labelled import as_name, as_text, check_size, stream, suited
from ._public import in_development
from ._rows import Row, blank, key, name_of, rows
from ._text_files import delimited, json_values
from ._upstream import public_file, public_files, public_rows
