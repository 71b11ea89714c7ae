"""Notebook 5's study on two Ray workers, beside one. Each has one thread, and has loaded its model beforehand."""

import os

import pandas as pd
import psutil
from _common import publish, workspace
from speed_models import BASE, Row, apart, study

from masresearch.models import Choose, Model
from masresearch.models._internal import Session, cluster, using


def processor_seconds() -> pd.Series:
    driver = psutil.Process()
    workers = [each for each in driver.children(recursive=True) if "ray::Worker" in " ".join(each.cmdline())]
    groups = {"the driver's processor s": [driver], "the workers' processor s": workers}
    return pd.Series({name: sum(sum(each.cpu_times()[:2]) for each in group) for name, group in groups.items()})


def on_ray(workers: int, questions: int) -> Row:
    model = Model(BASE)
    with cluster("local", workers) as actors, using(Session(actors=actors)):
        model.run(Choose(f"{i} {'warm ' * 200}", ("yes", "no")) for i in range(8 * workers))
        before = processor_seconds()
        row = study(model, questions)
        return row | (processor_seconds() - before).to_dict()


def main() -> None:
    os.environ.setdefault("MASRESEARCH_DTYPE", "float32")
    work = workspace(__doc__)
    questions = work.profile.consensus.questions
    table = pd.DataFrame(
        {"workers": count, "questions": questions} | apart(on_ray, count, questions) for count in (1, 2)
    )
    table["times as fast"] = table["s"][0] / table["s"]
    table["same accuracy"] = table["accuracy"] == table["accuracy"][0]
    publish(work, "speed_ray", table.drop(columns=["accuracy", "MB", "MB added"]).round(2))


if __name__ == "__main__":
    main()
