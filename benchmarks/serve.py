"""Serves SmolLM3-3B and SmolLM2-1.7B-Instruct in 4 bits with llama.cpp, whose programs must be on the PATH.

    python benchmarks/serve.py                       # until Ctrl-C
    python benchmarks/serve.py --check               # a few calls to each
    python benchmarks/serve.py -- masresearch run my.yaml --out runs/mine

The first start downloads and converts the models. The servers listen on 127.0.0.1, ports 8392 and 8393, and are
stopped when the command ends.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from _llama_cpp import served

from masresearch import Workspace
from masresearch.models import Served
from masresearch.models._internal import check_model

PORTS = {"HuggingFaceTB/SmolLM3-3B": 8392, "HuggingFaceTB/SmolLM2-1.7B-Instruct": 8393}


def large_model(work: Workspace) -> Served:
    """SmolLM3-3B as this script serves it, with the run's call cache."""
    name, cache = "HuggingFaceTB/SmolLM3-3B", work.folder / "cache" / "calls.sqlite"
    url = f"http://127.0.0.1:{PORTS[name]}/v1"
    return Served(name, url, thinking="off", timeout=1800, revision="Q4_0", cache=cache)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("runs/gguf"), help="for the converted models and the logs")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for each server")
    parser.add_argument("--slots", type=int, default=8, help="calls that a server answers at once")
    parser.add_argument("--check", action="store_true", help="make a few calls to each model, and stop")
    parser.add_argument("command", nargs="*", help="to run while the servers are up")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped then too
    with ExitStack() as stack:
        for name, port in PORTS.items():
            url = stack.enter_context(served(name, "Q4_0", given.folder, port, given.threads, given.slots))
            print(f"{name} is at {url}", file=sys.stderr, flush=True)
            if given.check:
                print(check_model(Served(name, url, thinking="off", timeout=600), ["choose", "generate"]), flush=True)
        if given.command:
            return subprocess.run(given.command).returncode
        with suppress(KeyboardInterrupt):
            while not given.check:
                time.sleep(3600)
    return 0


if __name__ == "__main__":
    sys.exit(main())
