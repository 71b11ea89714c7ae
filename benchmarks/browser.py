"""The run browser: what prompts add to a study's size, how soon a large study opens, and the README's picture.

All agents, auditors and sentries here are scripts, so no model is loaded. `opening` and `picture` need Chromium.
"""

import gzip
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import pandas as pd
import psutil
from _common import ROOT, main, rng, uniform
from playwright.sync_api import sync_playwright

import masresearch as mr
from masresearch import audit, models, network, sentries, stats, tasks

TURNS = 5
WORDS = ["".join(rng(at).choices(ascii_lowercase, k=5)) for at in range(1000)]


def scripted(call: models.Choose | models.Generate) -> str | list[float]:
    """It believes what its prompt states first, or else the option named most. Its chances differ with each prompt."""
    if isinstance(call, models.Generate):
        if call.max_tokens < 100:
            return "I have read that somewhere"
        draw = rng(call.prompt, call.sample)
        assigned = re.search(r'End with "(The answer is \w\.)"', call.prompt)
        return f"{' '.join(draw.choices(WORDS, k=200))}. {assigned[1] if assigned else 'The answer is A.'}"
    if call.choices == ("yes", "no"):
        names = re.findall(r"(?<=\w )[A-Z]\w+(?=\.)", call.prompt)
        doubt = 0.3 * uniform(call.prompt)
        return [1, doubt] if len(set(names)) < 2 else [doubt, 1]
    first = re.split(r"\n|Less likely", call.prompt)[0]
    counts = [9 * (choice in first) + call.prompt.count(choice) for choice in call.choices]
    return [(count + uniform(call.prompt, at)) ** 4 for at, count in enumerate(counts)]


MODEL = models.Custom("script", scripted)


def contradicts(texts: list[str], evidence: list[str]) -> list[float]:
    stated = [text.split(", because")[0].rstrip(".") in read for text, read in zip(texts, evidence, strict=True)]
    return [0.05 * uniform(text) + 0.9 * (not is_stated) for text, is_stated in zip(texts, stated, strict=True)]


def debate(questions: int) -> dict[str, Any]:
    """Ten agents on four graphs, under three defences: 50 runs for each question."""
    fact = tasks.Fact(ROOT / "data" / "fact")
    sentry = mr.Sentry.from_function(contradicts, reference=fact.reference)
    certificate = sentries.Certificate("none", 0, 0, 0.01, 0.95, "")
    panel = sentries.Panel((sentry,) * 5, 2, 0.5, certificate)
    pipeline = audit.Pipeline(panel, audit.Committee(MODEL, fact.reference))
    return {
        "teams": {"scripts": {"strong": MODEL, "strong_knows": 0.6, "weak_knows": 0.2, "digest": True, "reads": False}},
        "tasks": fact.task(questions),
        "topologies": {"name": ["tree", "cycle", "wheel", "complete", "random"], "n": 10, "f": 0},
        "attackers": [2, 4],
        "protocols": "debate",
        "rounds": 3,
        "defences": {
            "no defence": {"adversaries": ["argue", "silent"]},
            "plurality": audit.plurality,
            "pipeline": {"use": pipeline, "coverage": [0.5, 1]},
        },
    }


def as_before(folder: Path, name: str) -> int:
    """The bytes that a study's records took in format 1, which had no prompts, votes or findings."""
    lines = []
    for line in gzip.decompress((folder / name).read_bytes()).splitlines():
        run = {key: value for key, value in json.loads(line).items() if not key.endswith("calls")}
        for round in run.get("rounds", []):
            round["rulings"] = [ruling[:3] for ruling in round["rulings"]]
        if "steps" in run:
            run["steps"] = [step[:6] for step in run["steps"]]
        lines.append(json.dumps(run) + "\n")
    return len(gzip.compress("".join(lines).encode(), 3))


def size(work: mr.Workspace) -> pd.DataFrame:
    """The bytes of a scripted study's transcripts with their prompts, beside the same in the format without prompts."""
    seven = debate(20) | {"topologies": ["merg", "complete"], "attackers": 1, "rounds": 6, "defences": {"none": {}}}
    seven["protocols"] = ["majority", "debate", "cp_wbft", "sac"]
    team = {"strong": MODEL, "strong_knows": 0.6, "weak_knows": 0.2}
    studies = {
        "ten agents who read a digest, under audits": debate(20),
        "seven who read every message": seven | {"teams": {"scripts": team}},
        "seven who reason in 200 words": seven | {"teams": {"scripts": team | {"reasoning": True}}},
    }
    rows = []
    for name, study in studies.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = mr.run_study(study, folder)["run"].nunique()
            before = as_before(Path(folder), "transcripts.jsonl.gz")
            now = sum(path.stat().st_size for path in Path(folder).glob("*.jsonl.gz"))
        rows.append([name, runs, round(before / runs), round(now / runs), round(now / before, 2)])
    return pd.DataFrame(rows, columns=["scripted team", "n", "bytes a run, before", "with prompts", "ratio"])


@contextmanager
def chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


def cpu_seconds() -> float:
    """Of this process and of the browser's."""
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))


def opening(work: mr.Workspace) -> pd.DataFrame:
    """CPU seconds until a scripted study of 10,000 runs in 50 cells shows its summary, and then its last run."""
    folder = work.folder / "results" / "benchmarks" / "browser"
    if not (folder / "manifest.json").exists():
        mr.run_study(debate(200), folder)
    seconds = []
    with chromium() as browser:
        for _ in range(TURNS + 1):
            page = browser.new_page()
            times = [cpu_seconds()]
            mr.browse(folder).save(folder / "runs.html")
            times.append(cpu_seconds())
            page.goto((folder / "runs.html").resolve().as_uri())
            page.locator("td button").first.wait_for()
            times.append(cpu_seconds())
            page.locator("td button").last.click()
            page.locator("td button").last.click()
            page.locator(".agent").first.wait_for()
            times.append(cpu_seconds())
            page.close()
            seconds.append([times[1] - times[0], times[2] - times[1], times[2] - times[0], times[3] - times[2]])
    steps = pd.DataFrame(seconds[1:], columns=["making the page", "showing the summary", "both", "opening a run"])
    estimates = {step: stats.mean(times) for step, times in steps.items()}
    rows = [[step, "{:.2f} [{:.2f}, {:.2f}]".format(*each[:3]), each.n] for step, each in estimates.items()]
    return pd.DataFrame(rows, columns=["step", "CPU seconds", "n"])


def picture(work: mr.Workspace) -> pd.DataFrame:
    """The two scripted runs in the picture of the browser: the first pair in which the pipeline helps most."""
    topologies = {"name": "wheel", "n": 8, "f": 0}
    with tempfile.TemporaryDirectory() as parent, chromium() as browser:
        folder = Path(parent, "debate")
        study = debate(12) | {"topologies": topologies, "attackers": 3}
        study["defences"]["pipeline"]["coverage"] = 1
        table = mr.run_study(study, folder)
        ends = table.query("round == 3 and adversary == 'argue'").set_index(["defence", "question"])
        question = (ends["honest agents"]["pipeline"] - ends["honest agents"]["no defence"]).idxmax()
        shown = ends.loc[["no defence", "pipeline"], [question], :].reset_index()
        run = network.Transcript.load(folder, shown["run"][1])
        audited = [node for node, ruling in run.rounds[0].rulings.items() if ruling.heavy]
        liar = max(audited, key=lambda node: node in run.attackers)
        mr.browse(folder).save(folder / "runs.html")
        page = browser.new_page(viewport={"width": 1200, "height": 940})
        page.goto(f"{(folder / 'runs.html').as_uri()}#{','.join(shown['run'])}")
        page.get_by_role("button", name=f"agent {liar}", exact=True).first.click()
        page.locator(".vote summary").first.click()
        page.locator(".call summary").first.click()
        page.screenshot(path=work.folder / "docs" / "browser.png")
    return shown[["source", "defence", "question", "run"]]


if __name__ == "__main__":
    main(__doc__, size, opening, picture)
