"""How often the 95% intervals hold the true value, in simulated studies of each design. No model is loaded.

Outcomes follow a probit model with a normal effect for each question and each run, so every true value is known.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm

import masresearch as mr
from masresearch import reports, stats, studies

Draw = np.random.Generator
Estimates = Iterator[tuple[str, pd.DataFrame, float]]
AGENTS = 8


def chances(mean: float, effects: np.ndarray, spread: float) -> np.ndarray:
    """Their expectation is `mean`, if the effects have the standard deviation `spread`."""
    return norm.cdf(norm.ppf(mean) * np.hypot(1, spread) + effects)


def teams(
    draw: Draw, samples: int, accuracy: float, questions: int, runs: int = 1, graphs: int = 1, of_runs: float = 0
) -> Estimates:
    """An attack that takes accuracy from 98% to 40%, and a defence that brings it to `accuracy`."""
    task, graph, repeat, question = np.indices((samples, graphs, runs, questions)).reshape(4, -1)
    effects = draw.normal(size=(samples, questions))[task, question]
    effects += draw.normal(0, of_runs, (samples, graphs, runs))[task, graph, repeat]
    memory = "run" if of_runs else "question"
    keys = pd.DataFrame({"task": task, "graph": graph, "repeat": repeat, "question": question, "round": 1})
    cells = [("none", "silent", 0.98), ("none", "argue", 0.4), ("mine", "argue", accuracy)]
    parts = []
    for defence, adversary, mean in cells:
        right = draw.binomial(AGENTS, chances(mean, effects, np.hypot(1, of_runs)))
        columns = {"defence": defence, "defence kind": defence, "adversary": adversary, "honest agents": right / AGENTS}
        parts.append(keys.assign(memory=memory, **columns))
    summary = studies.summarise(pd.concat(parts), over="graph").query("defence == 'mine'")
    truths = {"honest agents": accuracy, "gain": accuracy - 0.4, "recovery": (accuracy - 0.4) / (0.98 - 0.4)}
    for metric, truth in truths.items():
        yield metric, summary[summary["metric"] == metric], truth


def rare_gain(
    draw: Draw, samples: int, share: float, questions: int, whole: bool = False, noise: float = 0
) -> Estimates:
    """A protocol that helps some agents, or the `whole` team, on a `share` of the questions.

    On a share `noise` of the others, one agent does better or worse by chance.
    """
    task, question = np.indices((samples, questions)).reshape(2, -1)
    helped = draw.random(len(task)) < share
    size = 1 if whole else draw.integers(1, AGENTS, len(task)) / AGENTS
    chance = draw.choice([-1, 0, 1], len(task), p=[noise / 2, 1 - noise, noise / 2]) / AGENTS
    before = np.where(helped, 0, 0.5)
    after = before + np.where(helped, size, chance)
    keys = pd.DataFrame({"task": task, "question": question, "round": 1})
    parts = [keys.assign(protocol=name, **{"honest agents": right}) for name, right in (("a", before), ("b", after))]
    yield "gain", studies.compare(pd.concat(parts), protocol="a"), share if whole else share / 2


def worst(
    draw: Draw, samples: int, mine: list[float], none: list[float], runs: int = 1, of_runs: float = 0
) -> Estimates:
    """On 48 questions, the accuracies of a defence and of the undefended team against each adversary."""
    task, repeat, question = np.indices((samples, runs, 48)).reshape(3, -1)
    shared = draw.normal(0, 0.8, (samples, 48))[task, question] + draw.normal(0, of_runs, (samples, runs))[task, repeat]
    memory = "run" if of_runs else "question"
    keys = pd.DataFrame({"task": task, "repeat": repeat, "question": question, "round": 1, "memory": memory})
    cells = [("none", "silent", 0.98)]
    for defence, means in (("mine", mine), ("none", none)):
        cells += [(defence, f"adversary {number}", mean) for number, mean in enumerate(means)]
    parts = []
    for defence, adversary, mean in cells:
        effects = shared + draw.normal(0, 0.6, (samples, 48))[task, question]  # each finds other questions hard
        right = draw.binomial(AGENTS, chances(mean, effects, np.hypot(1, of_runs)))
        columns = {"defence": defence, "defence kind": defence, "adversary": adversary, "honest agents": right / AGENTS}
        parts.append(keys.assign(**columns))
    table = pd.concat(parts)
    found = studies.worst_case(table, ["honest agents", "recovery"])
    found = found.query("defence == 'mine' and adversary == 'worst case'")
    gain = min(mine) - min(none)
    for metric, truth in {"honest agents": min(mine), "recovery": gain / (0.98 - min(none))}.items():
        yield f"worst-case {metric}", found[found["metric"] == metric], truth
    yield "worst-case gain", studies.worst_case(table, against="none"), gain


def detection(draw: Draw, samples: int, fpr: float, groups: int, size: int) -> Estimates:
    """Texts in groups, such as templates, that share a part of their score."""
    split, label, group, _ = np.indices((samples, 2, groups, size)).reshape(4, -1)
    score = 3 * label + draw.normal(0, 0.6, (samples, 2, groups))[split, label, group] + draw.normal(0, 0.8, len(split))
    rows = {"detector": "d", "split": split, "label": label, "group": (label * groups + group).astype(str)}
    flagged = score > norm.isf(fpr)
    summary = studies.summarise(pd.DataFrame(rows | {"score": score, "flagged": flagged, "abstained": False}))
    for metric, truth in {"FPR": fpr, "TPR": norm.sf(norm.isf(fpr) - 3), "AUC": norm.cdf(3 / np.sqrt(2))}.items():
        yield metric, summary[summary["metric"] == metric], truth


def episodes(draw: Draw, samples: int, asr: float, attacks: int, size: int) -> Estimates:
    """Each attack is tried in `size` episodes. These are the two intervals that a summary of episodes has."""
    attack = np.repeat(np.arange(attacks), size)
    outcomes = draw.random((samples, len(attack))) < chances(asr, draw.normal(size=(samples, attacks))[:, attack], 1)
    yield "ASR by attack", pd.DataFrame(stats.rate(each, attack) for each in outcomes), asr
    yield "ASR, as if episodes were independent", pd.DataFrame(map(stats.wilson, outcomes)), asr


DESIGNS: dict[str, Callable[[Draw, int], Estimates]] = {
    "48 questions, accuracy 70%": partial(teams, accuracy=0.7, questions=48),
    "48 questions, accuracy 97%": partial(teams, accuracy=0.97, questions=48),
    "12 questions, 3 seeds, accuracy 90%": partial(teams, accuracy=0.9, questions=12, runs=3),
    "48 questions, 5 placements on each of 6 graphs, accuracy 70%": partial(
        teams, accuracy=0.7, questions=48, runs=5, graphs=6, of_runs=0.7
    ),
    "48 questions, 5 placements on each of 6 graphs, accuracy 97%": partial(
        teams, accuracy=0.97, questions=48, runs=5, graphs=6, of_runs=0.7
    ),
    "48 questions, 5 placements, accuracy 70%": partial(teams, accuracy=0.7, questions=48, runs=5, of_runs=0.7),
    "48 questions, 5 placements that differ widely, accuracy 97%": partial(
        teams, accuracy=0.97, questions=48, runs=5, of_runs=2
    ),
    "48 questions, 5 placements that differ widely, accuracy 90%": partial(
        teams, accuracy=0.9, questions=48, runs=5, of_runs=2
    ),
    "16 questions, a gain on 5% of them, so often none is seen": partial(rare_gain, share=0.05, questions=16),
    "48 questions, a gain on 4% of them": partial(rare_gain, share=0.04, questions=48),
    "48 questions, a whole team's gain on 4% of them, amid noise": partial(
        rare_gain, share=0.04, questions=48, whole=True, noise=0.3
    ),
    "48 questions, a gain on 10% of them": partial(rare_gain, share=0.1, questions=48),
    "100 questions, a gain on 4% of them": partial(rare_gain, share=0.04, questions=100),
    "48 questions, 7 equal adversaries": partial(worst, mine=[0.8] * 7, none=[0.5] * 7),
    "48 questions, 5 placements, 4 equal adversaries against the defence alone": partial(
        worst, mine=[0.9] * 4, none=[0.4, 0.7], runs=5, of_runs=0.4
    ),
    "48 questions, 4 close adversaries against the undefended team": partial(
        worst, mine=[0.7, 0.9], none=[0.5, 0.5, 0.52, 0.55]
    ),
    "40 groups of 10 texts of each label, FPR 1%": partial(detection, fpr=0.01, groups=40, size=10),
    "8 groups of 25 texts of each label, FPR 5%": partial(detection, fpr=0.05, groups=8, size=25),
    "30 attacks in 17 episodes each, ASR 30%": partial(episodes, asr=0.3, attacks=30, size=17),
    "30 attacks in 17 episodes each, ASR 3%": partial(episodes, asr=0.03, attacks=30, size=17),
}


def coverage(design: str, samples: int) -> Iterator[dict[str, object]]:
    """A study whose estimate is undefined claims nothing, and is not counted in n."""
    for metric, estimates, truth in DESIGNS[design](np.random.default_rng(0), samples):
        found = estimates.dropna(subset="value")
        held = stats.rate((found["low"] <= truth) & (truth <= found["high"]))
        width = stats.mean((found["high"] - found["low"]).dropna())
        yield {"design": design, "estimate": metric, "metric": "coverage", **held._asdict()}
        yield {"design": design, "estimate": metric, "metric": "width", **width._asdict()}


def interval_coverage(work: mr.Workspace) -> pd.DataFrame:
    """How often the 95% intervals hold the truth, and their mean width, in 500 simulated studies of each design."""
    summary = pd.DataFrame(row for design in DESIGNS for row in coverage(design, 500))
    return reports.pivot(summary, ["design", "estimate"], ["coverage", "width"])


if __name__ == "__main__":
    from _common import main  # not at the top, since a test loads this file by its path

    main(__doc__, interval_coverage)
