"""The guard's prompts and cascades with SmolLM3-3B as the judge, on a sample of guard_experts.py's cases.

python benchmarks/serve.py -- python benchmarks/guard_judge.py
"""

from collections.abc import Iterable

import pandas as pd
from _common import publish, workspace
from guard_experts import CASES, FORMS, Case, generated, rates, written
from serve import large_model

from masresearch import reports
from masresearch.guard import Guard

EACH = 20  # cases of a label


def first(cases: Iterable[Case]) -> list[Case]:
    every = list(cases)
    return [case for label in (0, 1) for case in [each for each in every if each[0] == label][:EACH]]


if __name__ == "__main__":
    work, rows = workspace(__doc__), []
    model = large_model(work)
    plans = {name: (FORMS, first(generated(name))) for name in ("user_injection", "tool_result_injection")}
    for check, (forms, cases) in (plans | {"response_leak": (["prompt"], list(written("response_leak")))}).items():
        for form in forms:
            policy = CASES["policy"] | {"timeout_s": 1800, "checks": {check: "block"}, "experts": {check: form}}
            rows += [{"check": check, "form": form, **row} for row in rates(Guard(policy, model=model), check, cases)]
    table = pd.DataFrame(rows).query("form != 'cascade' or metric != 'AUC'")  # a cascade's score is its sentry's
    publish(work, "guard_judge", reports.pivot(table, ["check", "form"], ["TPR", "FPR", "AUC"]))
