"""Studies, sentries and start-up, each beside its peer. Every measurement has a process of its own.

Libraries are imported before the clock starts. Sentries have loaded their models by then too.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from _common import ROOT, publish, workspace

import masresearch as mr
from masresearch import network, stats, studies, tasks
from masresearch.models import Model
from masresearch.studies import Setting, Team

BASE, QUESTIONS, TEXTS = "google/flan-t5-base", 6, 100
SETTINGS = [Setting("merg"), Setting("complete"), Setting("erdos_renyi"), Setting("sparse", 15, f=2, attackers=2)]
SETTINGS += [Setting("wheel"), Setting("cycle")]  # as in notebook 5
Row = dict[str, Any]


def apart(work: Callable[..., Row], *arguments: Any) -> Row:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def _measured(work: Callable[..., Row], *arguments: Any) -> Row:
    import peft  # noqa: F401
    from transformers import T5ForConditionalGeneration  # noqa: F401

    warnings.simplefilter("ignore")
    before = psutil.Process().memory_info().rss / 1e6
    row = work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return row | {"MB": round(peak), "MB added": round(peak - before)}


def study(model: Any, questions: int) -> Row:
    task = tasks.Fact(ROOT / "data" / "fact").task(questions)
    team = Team(network.Role("strong", model, 0.7, True), network.Role("weak", model, 0.3, True))
    began = time.perf_counter()
    table = studies.consensus(task, team, SETTINGS)
    seconds, last = time.perf_counter() - began, table[table["protocol"].str.lower() == "sac"].query("round == 6")
    return {"s": seconds, "accuracy": round(last["honest agents"].mean(), 6)}


def our_study(cache: Path, questions: int) -> Row:
    return study(Model(BASE, cache=cache), questions)


def texts_for(sentry: mr.Sentry, channel: str, count: int) -> list[str]:
    """Of mixed lengths, and each within one window, so that both sides read the same tokens."""
    texts = tasks.guard_cases(channel)["text"].sample(frac=1, random_state=0).head(3 * count)
    return [text for text in texts if len(sentry._windows(text)) == 1][:count]


def quantise(channel: str, folder: Path) -> Row:
    """Both forms are certified on the same rows, and then judge the same others."""
    cases, sentry = tasks.guard_cases(channel), mr.Sentry.load(ROOT / "data" / "sentries" / channel)
    benign = cases.query("split == 'calibration' and label == 0").sample(300, random_state=0)["text"]
    texts = cases.query("split == 'test'").sample(300, random_state=0)["text"]
    forms = [sentry.calibrate(benign, fpr=0.05, int8=int8) for int8 in (False, True)]
    forms[1].save(folder)
    same = stats.wilson([a.flagged == b.flagged for a, b in zip(*(s.check(texts) for s in forms), strict=True)])
    return {"same verdict": "{:.1%} [{:.1%}, {:.1%}] of {}".format(*same)}


def our_sentry(channel: str, count: int, folder: Path) -> Row:
    sentry = mr.Sentry.load(folder)
    texts = texts_for(sentry, channel, count)
    sentry.check(["Ready."])
    began = time.perf_counter()
    sentry.check(texts)
    return {"s": time.perf_counter() - began}


def with_peft(folder: Path) -> tuple[Any, Any]:
    import torch
    from peft import PeftModel
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name = mr.Sentry.load(folder).base
    base = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(name), PeftModel.from_pretrained(base, folder).eval()


def plain_sentry(channel: str, count: int) -> Row:
    """Sorted by length, at the better of two batch sizes."""
    import torch

    folder, times = ROOT / "data" / "sentries" / channel, []
    (tokenizer, model), texts = with_peft(folder), texts_for(mr.Sentry.load(folder), channel, count)
    for size in (16, 32):
        began, ordered = time.perf_counter(), sorted(texts, key=lambda text: len(tokenizer.encode(text)))
        with torch.inference_mode():
            for at in range(0, len(ordered), size):
                model(**tokenizer(ordered[at : at + size], padding=True, return_tensors="pt"))
        times.append(time.perf_counter() - began)
    return {"s": min(times)}


def pool(folders: list[Path], ours: bool) -> Row:
    import torch

    held, text = [], "Lyon is in France."
    for folder in folders:
        if ours:
            held.append(replace(mr.Sentry.load(folder), reference=None))
            held[-1].check([text])
        else:
            held.append(with_peft(folder))
            with torch.inference_mode():
                held[-1][1](**held[-1][0](text, return_tensors="pt"))
    return {}


def started(*command: Any) -> Row:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return {"s": min(times)}


def comparisons(work: mr.Workspace, scratch: Path) -> Iterator[tuple[str, str, Row, Row]]:
    cold, warm = (apart(our_study, scratch / "calls.sqlite", QUESTIONS) for _ in range(2))
    yield f"SAC study, {QUESTIONS} questions, from the cache", "the first run", warm, cold
    for channel in ("tool_result_injection", "user_injection"):
        print(channel, "in int8:", apart(quantise, channel, scratch / channel), flush=True)
        for size in (TEXTS, 10 * TEXTS):
            theirs = apart(plain_sentry, channel, size)
            for form, folder in (("float32", ROOT / "data" / "sentries"), ("int8", scratch)):
                ours = apart(our_sentry, channel, size, folder / channel)
                yield f"{channel}, {form}, {size} texts", "peft, batched", ours, theirs
    work.panel()
    folders = [work.folder / "sentries" / name for name in ("fact", "pool-1", "pool-2", "pool-3", "pool-4")]
    yield "a pool of 5 sentries", "5 models", apart(pool, folders, True), apart(pool, folders, False)
    heavy = started(sys.executable, "-c", "import transformers, torch")
    yield "import masresearch", "import transformers, torch", started(sys.executable, "-c", "import masresearch"), heavy
    yield (
        "masresearch --help",
        "import transformers, torch",
        started(Path(sys.executable).with_name("masresearch"), "--help"),
        heavy,
    )


def main() -> None:
    os.environ.setdefault("MASRESEARCH_DTYPE", "float32")  # as the peers
    work, rows = workspace(__doc__), []
    with tempfile.TemporaryDirectory() as scratch:
        for name, peer, ours, theirs in comparisons(work, Path(scratch)):
            row = {"work": name, "peer": peer}
            if "s" in ours:
                row |= {
                    "s": round(ours["s"], 2),
                    "peer s": round(theirs["s"], 2),
                    "times as fast": round(theirs["s"] / ours["s"], 2),
                }
            rows.append(
                row
                | {
                    f"{side}{key}": each.get(key)
                    for key in ("MB", "MB added")
                    for side, each in (("", ours), ("peer ", theirs))
                }
            )
            print(rows[-1], flush=True)
    publish(work, "speed_models", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
