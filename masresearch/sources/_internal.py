"""What other packages may use, beside the public names. Users are promised none of it."""

from .._util.decoding import decode, unreadable
from ._labelled import as_name, as_text, check_size, stream, suited
from ._public import in_development
from ._rows import Row, blank, delimited, json_values, key, name_of, rows
from ._upstream import present, public_file, public_files, public_rows
