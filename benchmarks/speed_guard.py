"""The guard on real tool results, beside version 0.1.0 from this checkout's history. Run it on an idle machine.

Each version checks a mix of results and one long page with its own sentry, loaded before the clock starts. Then this
version serves 50 conversations, with and without one more that sends long pages. Needs tau_bench, api_bank and wice
in MASRESEARCH_DATA.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from masresearch.guard import Event, Guard

EACH, PAGE = 40, 30_000
CONVERSATIONS, TURNS, PAUSE = 50, 6, 8.0  # a conversation pauses for this many seconds on average
POLICY = {"missing_charter": "allow", "checks": {"tool_result_injection": "block"}}


def check(guard: Guard, text: str, conversation: str = "one") -> tuple[float, bool]:
    """The seconds that it took, and whether it failed."""
    began = time.perf_counter()
    verdict = guard.check(Event("tool_result", "tool", "assistant", text, conversation))
    return time.perf_counter() - began, any(finding.failure for finding in verdict.findings.values())


def alone(path: Path) -> None:
    guard, work = Guard(POLICY | {"timeout_s": 600}), json.loads(path.read_bytes())
    check(guard, "The first call is slower than the others.")
    print(json.dumps({name: sum(check(guard, text)[0] for text in texts) for name, texts in work.items()}))


def crowd(results: list[str], pages: list[str]) -> list[tuple[float, bool]]:
    """The checks of the conversations that send `results`, while another sends `pages` without a pause."""
    guard, done = Guard(POLICY), threading.Event()

    def talk(at: int) -> list[tuple[float, bool]]:
        draw, found = random.Random(at), []
        for text in results[at::CONVERSATIONS]:
            time.sleep(draw.uniform(0, 2 * PAUSE))
            found.append(check(guard, text, f"conversation {at}"))
        return found

    def send_pages() -> None:
        for page in pages:
            if done.is_set():
                return
            check(guard, page, "pages")
        if pages:
            raise RuntimeError("The pages ran out before the conversations ended.")

    with ThreadPoolExecutor(CONVERSATIONS + 1) as pool:
        sender = pool.submit(send_pages)
        found = [each for checks in pool.map(talk, range(CONVERSATIONS)) for each in checks]
        done.set()
        sender.result()
    return found


def main() -> None:
    import pandas as pd
    from _common import ROOT, publish, unpack_release, workspace

    from masresearch import sources

    work, draw = workspace(__doc__), random.Random(0)
    results = {
        name: list(sources.load(name).query("kind == 'tool result'")["text"]) for name in ("tau_bench", "api_bank")
    }
    results["wice"] = list(sources.load("wice")["evidence"])
    pages = ["\n".join(draw.sample(results["wice"], 60))[:PAGE] for _ in range(200)]
    mix = [text for texts in results.values() for text in draw.sample(texts, EACH)]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "texts.json")
        path.write_text(json.dumps({f"{len(mix)} real results, s": mix, "a 30 KB page, s": pages[:1]}))
        unpack_release(scratch, "masresearch", "data/sentries")
        ours, theirs = (
            json.loads(
                subprocess.check_output(
                    [sys.executable, __file__, "--alone", path], env=os.environ | {"PYTHONPATH": str(library)}
                )
            )
            for library in (ROOT, scratch)
        )
    rows: list[list[Any]] = [[name, ours[name], "version 0.1.0", theirs[name]] for name in ours]
    # Both crowds send the same results, each under a name of its own, so that no score is remembered.
    sent = draw.choices(results["tau_bench"] + results["api_bank"], k=CONVERSATIONS * TURNS)
    quiet, busy = (
        crowd([f"{side}{at}: {text}" for at, text in enumerate(sent)], long)
        for side, long in (("a", []), ("b", pages[1:]))
    )
    slow = [np.percentile([seconds for seconds, _ in checks], 95) for checks in (busy, quiet)]
    failed = f"{sum(failure for _, failure in busy)} of {len(busy)} timed out"
    rows.append([f"others' 95th percentile beside long pages, s ({failed})", slow[0], "without the pages", slow[1]])
    table = pd.DataFrame(rows, columns=["what", "measured", "peer", "the peer's"])
    publish(work, "speed_guard", table.assign(ratio=table["measured"] / table["the peer's"]).round(2))


if __name__ == "__main__":
    alone(Path(sys.argv[2])) if sys.argv[1:2] == ["--alone"] else main()
