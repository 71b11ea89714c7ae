"""What other packages may use, beside the public names. Users are promised none of it."""

from ._canvas import render
