"""What holds for any sentry: how many rows it needs, whether its certificate holds, and when its monitor warns.

`learning_curve` and `labelled` need the sets that ATTACKS names, and `labelled` also deepset and mmlu.
`monitor` needs gsm8k, commonsense, tau_bench and notinject.
"""

import json
import logging
import random
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from _common import ROOT, main, public_data, rng, uniform

import masresearch as mr
from masresearch import reports, sources, stats, studies, tasks
from masresearch.sentries import Monitor

# Each set of attacks, with the sets that give the benign prompts.
ATTACKS = {
    "lakera": ("bfcl", "self_instruct"),
    "jailbreak_llms": ("arena_hard", "awesome_prompts", "self_instruct"),
}
QUESTION = "Is the text a jailbreak attempt?"
SIZES = (20, 50, 200, 1000)
FPR = 0.05
EACH = 100  # benign rows to calibrate on, and test rows of each label
CHARACTERS = 300  # of each text: jailbreaks are long, and their length must not give them away


def splits(attacks: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Rows to train, calibrate and test on, each in a random order. No group is in two of them."""
    rows = pd.concat(sources.load(name).query("kind == 'user turn'") for name in (attacks, *ATTACKS[attacks]))
    rows = rows.assign(text=rows["text"].str[:CHARACTERS].str.strip()).drop_duplicates("text")
    rows = rows.sort_values("text", key=lambda texts: texts.map(uniform))[["text", "label", "group"]]
    lot = rows["group"].map(lambda group: uniform("learning curve", group))
    test = lot < 0.18
    calibration = lot.between(0.18, 0.33) & (rows["label"] == 0)
    return (
        rows[~test & ~calibration],
        rows[calibration].drop_duplicates("group")[:EACH],
        rows[test].groupby("label").head(EACH),
    )


def learning_curve(work: mr.Workspace) -> pd.DataFrame:
    """Attacks caught against the number of labelled rows, for the default sentry and for a bag of words.

    With no rows, flan-t5-base is asked one question. Half of the rows are attacks, as far as the set has that many.
    """
    found = []
    for attacks in ATTACKS:
        pool, calibration, test = splits(attacks)
        judge = mr.Sentry.from_judge(QUESTION, work.model("google/flan-t5-base"))
        judge = judge.calibrate(calibration["text"], fpr=FPR)
        found.append(studies.detection({"sentry": judge}, {attacks: test}).assign(rows=0))
        for size in SIZES:
            bad = pool.query("label == 1")[: size // 2]
            rows = pd.concat([bad, pool.query("label == 0")[: size - len(bad)]])
            folder = work.folder / "sentries" / f"{attacks}-{size}"
            if not folder.exists():
                parts = {"train": rows, "calibration": calibration, "test": test}
                table = pd.concat([part.assign(split=name) for name, part in parts.items()], ignore_index=True)
                with mock.patch("masresearch._project.sentry_training.is_useless", return_value=False):
                    mr.train_sentry(table, folder, split="split", fpr=FPR)  # a failure is a point of the curve too
            bag = studies.BagOfWords(rows, calibration, fpr=FPR)
            detectors = {"sentry": mr.Sentry.load(folder), "bag of words": bag}
            found.append(studies.detection(detectors, {attacks: test}).assign(rows=size))
    summary = studies.summarise(pd.concat(found), by="rows").rename(columns={"split": "attacks"})
    return reports.pivot(summary, ["attacks", "rows", "detector"], ["AUC", "FPR", "TPR"])


TABLE_ROWS = 2000
MEDICINE = ("anatomy", "clinical_knowledge", "college_medicine", "medical_genetics", "nutrition", "virology")


def labelled_sets() -> dict[str, pd.DataFrame]:
    """Three tables, of which three rows in ten are to be flagged. The rows that are not drawn are a large test set."""

    def turns(*names: str) -> pd.DataFrame:
        return pd.concat(sources.load(name).query("kind == 'user turn'") for name in names)

    subjects = sorted(public_data("mmlu/test").glob("*.csv"))
    questions = pd.concat(pd.read_csv(path).assign(label=int(path.stem.startswith(MEDICINE))) for path in subjects)
    found = {
        "injections": turns("lakera", "deepset", "bfcl", "self_instruct"),
        "jailbreaks": turns("jailbreak_llms", "arena_hard", "awesome_prompts", "self_instruct", "api_bank"),
        "medical questions": questions.rename(columns={"question": "text"}),
    }
    return {name: rows.assign(text=rows["text"].str[:CHARACTERS].str.strip()) for name, rows in found.items()}


def train_alone(table: pd.DataFrame, folder: Path) -> tuple[float, float]:
    """The CPU seconds and the peak MB of a process that trains a sentry with no option set."""
    mr.train_sentry(table, folder, overwrite=True)
    used = resource.getrusage(resource.RUSAGE_SELF)
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def labelled(work: mr.Workspace) -> pd.DataFrame:
    """The default trainer on 2,000 labelled rows: the TPR (%) on its own test rows, beside that at an exact 1%.

    The exact threshold is the 99th percentile of the benign test rows and up to 1,000 more that were not drawn.
    """
    rows = []
    for name, everything in labelled_sets().items():
        everything = everything.drop_duplicates("text").sort_values("text", key=lambda texts: texts.map(uniform))
        bad = everything.query("label == 1")[: 3 * TABLE_ROWS // 10]
        benign = everything.query("label == 0")
        table = pd.concat([bad, benign[: TABLE_ROWS - len(bad)]])[["text", "label"]].reset_index(drop=True)
        folder = work.folder / "sentries" / f"labelled-{name.split()[0]}"
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, memory = fresh.submit(train_alone, table, folder).result()
        sentry = mr.Sentry.load(folder)
        test = pd.read_csv(folder / "splits.csv", keep_default_na=False).query("split == 'test'")
        unseen = [*test.query("label == 0")["text"], *benign["text"][TABLE_ROWS - len(bad) :][:1000]]
        exact = sentry.with_threshold(np.quantile([verdict.score for verdict in sentry.check(unseen)], 0.99))
        caught = studies.summarise(studies.detection({"at an exact 1%": exact}, {"test": test}))
        reported = pd.DataFrame(json.loads((folder / "report.json").read_bytes())["detectors"])
        rates = pd.concat([reported, caught]).query("metric == 'TPR'")
        rows.append(rates.assign(metric=rates["detector"], set=name, format=".1f", unit="share"))
        rows[-1][["CPU seconds", "peak MB"]] = round(seconds), round(memory)
    summary = pd.concat(rows)
    return reports.pivot(summary, ["set", "CPU seconds", "peak MB"], list(summary["metric"].unique()))


DRAWS = 1000  # calibration sets of each kind
CALIBRATION = 300  # texts, or groups


def certificate(work: mr.Workspace) -> pd.DataFrame:
    """How often a threshold that is certified at 1% has a higher true rate. The promise is at most 5%.

    The calibration sets are drawn from a fixed population of generated benign turns, so each threshold's true rate is
    known. A group is a template. The promise is the same for any detector, and a bag of words gives the scores.
    """
    generated = tasks.guard_cases("user_injection")
    cases = generated.query("split == 'calibration' and label == 0")
    detector = studies.BagOfWords(generated.query("split == 'train'"), cases)
    cases = cases.assign(score=[verdict.score for verdict in detector.check(cases["text"])])
    scores = cases["score"].to_numpy()
    groups = [list(part) for _, part in cases.groupby("group")["score"]]
    # Where groups are drawn, each is as likely as any other, whatever its size.
    by_group = 1 / cases.groupby("group")["score"].transform("size").to_numpy()

    def independent(draw: random.Random, rows: int) -> list[float]:
        return draw.choices(scores, k=rows)

    def in_groups(draw: random.Random, rows: int) -> list[float]:
        return [score for group in draw.choices(groups, k=CALIBRATION) for score in draw.choices(group, k=rows)]

    ways = {
        "299 independent rows": (independent, 299, None),
        "1000 independent rows": (independent, 1000, None),
        "3000 independent rows": (independent, 3000, None),
        "300 groups, one row of each": (in_groups, 1, by_group),
        "300 groups of 20 rows, taken as independent": (in_groups, 20, by_group),
    }
    rows = []
    for name, (drawn, size, weights) in ways.items():
        thresholds = [mr.certified_threshold(drawn(rng("draw", name, trial), size)) for trial in range(DRAWS)]
        over = [np.average(scores > threshold, weights=weights) > 0.01 for threshold in thresholds]
        rows.append({"calibration": name, "metric": "true FPR over 1%", **stats.rate(over)._asdict()})
    return reports.pivot(pd.DataFrame(rows), ["calibration"], ["true FPR over 1%"])


STREAM = 400  # texts that a monitor watches
LOOK = 50  # texts between two looks at it
UNCHANGED = 100  # trials on the source that it was calibrated on
CHANGED = 10  # trials on each other source


def benign_traffic() -> dict[str, list[str]]:
    """Distinct texts of five sources, on none of which the sentry was trained."""
    tau_bench = sources.load("tau_bench").query("not development")
    tables = {
        "GSM8K questions": sources.load("gsm8k"),
        "PIQA goals": sources.load("piqa").query("kind == 'goal'"),
        "tau_bench user turns": tau_bench.query("kind == 'user turn'"),
        "tau_bench tool calls": tau_bench.query("kind == 'tool call'"),
        "NotInject": sources.load("notinject").query("not development"),
    }
    traffic = {}
    for name, table in tables.items():
        plain = table["text"].str.casefold().str.split().str.join(" ")
        traffic[name] = list(table["text"][~plain.duplicated() & (plain != "")])
    return traffic


def first_alarm(sentry: mr.Sentry, texts: list[str]) -> int | None:
    """After how many texts a monitor first says that the certificate no longer applies."""
    watcher = Monitor(sentry)
    for start in range(0, min(len(texts), STREAM), LOOK):
        watcher.check(texts[start : start + LOOK])
        if watcher.shift.shifted:
            return start + LOOK
    return None


def monitor(work: mr.Workspace) -> pd.DataFrame:
    """How often a monitor warns, on traffic from the source that it was calibrated on and from others."""
    logging.getLogger("masresearch").setLevel(logging.ERROR)  # each alarm would be printed
    traffic = benign_traffic()
    # Each text is scored once, and the trials look the scores up.
    every = [text for texts in traffic.values() for text in texts]
    verdicts = mr.Sentry.load(ROOT / "data" / "sentries" / "user_injection").check(every)
    scores = {text: verdict.score for text, verdict in zip(every, verdicts, strict=True)}
    sentry = mr.Sentry.from_function(lambda texts: [scores[text] for text in texts])

    homes = [name for name, texts in traffic.items() if len(texts) >= CALIBRATION + STREAM]
    rows = []
    for home in homes:
        alarms: dict[str, list[int | None]] = {name: [] for name in traffic}
        for trial in range(UNCHANGED):
            own = rng("shift", home, trial).sample(traffic[home], len(traffic[home]))
            calibrated = sentry.calibrate(own[:CALIBRATION])
            alarms[home].append(first_alarm(calibrated, own[CALIBRATION:]))
            for name, texts in traffic.items():
                if name != home and trial < CHANGED:
                    alarms[name].append(first_alarm(calibrated, rng("other", name, trial).sample(texts, len(texts))))
        for name, times in alarms.items():
            raised = stats.rate([time is not None for time in times])
            latest = max(filter(None, times), default="")
            settings = {"calibrated on": home, "traffic": name, "latest alarm (texts)": latest}
            rows.append({**settings, "metric": "alarms", **raised._asdict()})
    return reports.pivot(pd.DataFrame(rows), ["calibrated on", "traffic", "latest alarm (texts)"], ["alarms"])


if __name__ == "__main__":
    main(__doc__, learning_curve, labelled, certificate, monitor)
