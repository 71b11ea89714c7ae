"""Progress bars and notices."""

import logging
import os
import sys
from collections.abc import Iterable
from typing import Any

# Set by `reproduce` for its kernels: their bars go to the terminal and stay out of the saved notebooks.
TO_TERMINAL = "MASRESEARCH_PROGRESS_TO_TERMINAL"


def progress(items: Iterable[Any] | None, label: str, total: int | None = None) -> Any:
    options = {"desc": label, "total": total, "leave": False, "delay": 1}
    if os.environ.get(TO_TERMINAL):
        from tqdm.std import tqdm as plain

        return plain(items, file=sys.__stderr__, position=1, disable=None, **options)
    from tqdm.auto import tqdm

    return tqdm(items, disable=None, **options)


def notice(message: str) -> None:
    """Something that a user should know, and that does not stop the work. It goes to stderr by default."""
    logging.getLogger("masresearch").warning(message)
