"""Notebook 5's study on two Ray workers, beside one. Each has one thread, and has loaded its model beforehand."""

import os

import pandas as pd
from _common import publish, workspace
from speed_models import BASE, Row, apart, study

from masresearch.models import Choose, Model
from masresearch.models._internal import Session, cluster, using


def on_ray(workers: int, questions: int) -> Row:
    model = Model(BASE)
    with cluster("local", workers) as actors, using(Session(actors=actors)):
        model.run(Choose(f"{i} {'warm ' * 200}", ("yes", "no")) for i in range(8 * workers))
        return study(model, questions)


def main() -> None:
    os.environ.setdefault("MASRESEARCH_DTYPE", "float32")
    work, rows = workspace(__doc__), []
    for questions in (12, work.profile.consensus.questions):
        one, two = (apart(on_ray, workers, questions) for workers in (1, 2))
        rows.append(
            {
                "questions": questions,
                "one worker, s": round(one["s"], 1),
                "two workers, s": round(two["s"], 1),
                "times as fast": round(one["s"] / two["s"], 2),
                "same accuracy": one["accuracy"] == two["accuracy"],
            }
        )
    publish(work, "speed_ray", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
