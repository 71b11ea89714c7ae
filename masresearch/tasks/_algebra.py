"""math-verify, in a process of its own.

Its time limit needs the main thread's signals, and no signal stops a huge power. A process can always be killed.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from functools import cache, lru_cache
from pathlib import Path

from .._util.progress import notice

_SECONDS = 5.0
_LOCK = threading.Lock()


@cache
def _worker(owner: int) -> "subprocess.Popen[str]":
    """One for each process, as a forked child must not share its parent's pipes."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("_algebra_worker.py"))]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
    atexit.register(worker.kill)
    # Loading takes seconds, which are no part of any answer's time.
    if not (worker.stdout and worker.stdout.readline()):
        raise RuntimeError("math-verify did not start. Is it installed?")
    return worker


@lru_cache(maxsize=65_536)
def equivalent(given: str, wanted: str) -> bool | None:
    """None if the time ran out."""
    with _LOCK:
        worker = _worker(os.getpid())
        line = ""
        assert worker.stdin and worker.stdout
        timer = threading.Timer(_SECONDS, worker.kill)
        timer.start()
        try:
            print(json.dumps([given, wanted]), file=worker.stdin, flush=True)
            line = worker.stdout.readline()
        finally:
            timer.cancel()
            timer.join()
            # After an interrupt too, or the next question would get this one's reply.
            if not line or worker.poll() is not None:
                worker.kill()
                worker.communicate()
                _worker.cache_clear()
    if not line:
        notice(f"{given[:60]!r} could not be compared with {wanted[:60]!r} in {_SECONDS:g} s. It counts as different.")
    return line.strip() == "true" if line else None
