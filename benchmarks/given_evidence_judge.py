"""SmolLM3-3B as the reader, beside those of given_evidence.py, on the first of its test claims. It has no threshold.

python benchmarks/serve.py -- python benchmarks/given_evidence_judge.py
"""

from functools import partial

import pandas as pd
from _common import publish, workspace
from given_evidence import SETS, Reader, baselines, parts, tested
from serve import large_model

import masresearch as mr
from masresearch import reports, studies

CLAIMS = 30
CONTRADICTS = "Does the evidence contradict the text?"
UNSUPPORTED = "Does the text say anything that the evidence does not support?"

if __name__ == "__main__":
    work, found = workspace(__doc__), []
    for name, (flag, _, _) in SETS.items():
        question, test = UNSUPPORTED if "neutral" in flag else CONTRADICTS, parts(name)[1][:CLAIMS]
        judge = Reader(work, partial(mr.Sentry.from_judge, question, large_model(work)))
        for label, function in {"SmolLM3-3B": judge, **baselines(work, name)}.items():
            sentry = mr.Sentry.from_function(function, context=True)
            found.append(tested(label, function, sentry, test).assign(set=name))
    summary = studies.summarise_detection(pd.concat(found), ["set"])
    publish(work, "given_evidence_judge", reports.pivot(summary, ["set", "detector"], ["AUC"]))
