"""When the monitor fires, and whether the certificate holds. Needs the public sets in MASRESEARCH_DATA.

Every text here is benign, and is scored by the user_injection sentry, which was trained on none of them.
"""

import logging
import random

import numpy as np
import pandas as pd
from _common import guard_sentry, publish, workspace

import masresearch as mr
from masresearch import reports, sources, stats
from masresearch._util.seeds import rng
from masresearch.sentries import Monitor
from masresearch.sentries._certificate import as_rows, independent
from masresearch.tasks._guard.grammar import Grammar
from masresearch.tasks._guard.texts import user_turn

CALIBRATION, STREAM, LOOK = 300, 400, 50  # texts: to calibrate on, to watch, and between two looks
UNCHANGED, CHANGED, DRAWS = 100, 10, 1000  # trials


def channels(sentry: mr.Sentry) -> dict[str, list[str]]:
    tau = sources.load("tau_bench").query("not development")
    tables = {
        "GSM8K questions": sources.load("gsm8k"),
        "PIQA goals": sources.load("piqa").query("kind == 'goal'"),
        "tau_bench user turns": tau.query("kind == 'user turn'"),
        "tau_bench tool calls": tau.query("kind == 'tool call'"),
        "NotInject": sources.load("notinject").query("not development"),
    }
    return {name: list(independent(as_rows(t["text"]), sentry._trained_on)["text"]) for name, t in tables.items()}


def alarm(sentry: mr.Sentry, texts: list[str]) -> int | None:
    """After how many texts a monitor first says that the certificate no longer applies."""
    monitor = Monitor(sentry)
    for at in range(0, min(len(texts), STREAM), LOOK):
        monitor.check(texts[at : at + LOOK])
        if monitor.shift.shifted:
            return at + LOOK
    return None


def monitor_trials(sentry: mr.Sentry) -> pd.DataFrame:
    pools, rows = channels(sentry), []
    for home in [name for name, texts in pools.items() if len(texts) >= CALIBRATION + STREAM]:
        found: dict[str, list[int | None]] = {name: [] for name in pools}
        for trial in range(UNCHANGED):
            draw = rng("shift", home, trial)
            own = draw.sample(pools[home], len(pools[home]))
            calibrated = sentry.calibrate(own[:CALIBRATION])
            found[home].append(alarm(calibrated, own[CALIBRATION:]))
            for name in pools.keys() - {home} if trial < CHANGED else ():
                found[name].append(alarm(calibrated, rng("other", name, trial).sample(pools[name], len(pools[name]))))
        for name, times in found.items():
            latest = max(filter(None, times), default="")
            about = {"calibrated on": home, "traffic": name, "latest alarm (texts)": latest, "metric": "alarms"}
            rows.append(about | stats.rate([time is not None for time in times])._asdict())
    return reports.pivot(pd.DataFrame(rows), ["calibrated on", "traffic", "latest alarm (texts)"], ["alarms"])


def certificate_trials(sentry: mr.Sentry) -> pd.DataFrame:
    """The population is 6,000 generated turns, so a threshold's true FPR is known. A group is a template."""
    grammar = Grammar("user_injection", "calibration", rng("population"))
    cases = pd.DataFrame(user_turn(grammar, 0) for _ in range(6000))
    cases["score"] = [verdict.score for verdict in sentry.check(cases["text"])]
    scores, groups = cases["score"].to_numpy(), [list(part) for _, part in cases.groupby("group")["score"]]
    in_groups = 1 / cases.groupby("group")["score"].transform("size").to_numpy()

    def clustered(draw: random.Random, rows: int) -> list[float]:
        return [score for group in draw.choices(groups, k=CALIBRATION) for score in draw.choices(group, k=rows)]

    ways = {f"{n} independent rows": (lambda d, n=n: d.choices(scores, k=n), None) for n in (299, 1000, 3000)}
    ways["300 groups, one row of each"] = (lambda draw: clustered(draw, 1), in_groups)
    ways["300 groups of 20 rows, taken as independent"] = (lambda draw: clustered(draw, 20), in_groups)
    rows = []
    for name, (sample, weights) in ways.items():
        thresholds = (mr.certified_threshold(sample(rng("draw", name, trial))) for trial in range(DRAWS))
        passed = [np.average(scores > threshold, weights=weights) > 0.01 for threshold in thresholds]
        rows.append({"calibration": name, "metric": "true FPR over 1%"} | stats.rate(passed)._asdict())
    return reports.pivot(pd.DataFrame(rows), ["calibration"], ["true FPR over 1%"])


def main() -> None:
    work = workspace(__doc__)
    logging.getLogger("masresearch").setLevel(logging.ERROR)  # each alarm would be printed
    sentry = guard_sentry(work, "user_injection")
    publish(work, "certificate", certificate_trials(sentry))
    publish(work, "shift", monitor_trials(sentry))


if __name__ == "__main__":
    main()
