"""APO on the user_injection question: SmolLM3-3B answers it, and rewrites it after seeing its mistakes.

python benchmarks/serve.py -- python benchmarks/guard_apo.py
"""

from _common import publish, workspace
from serve import large_model

from masresearch import guard, plots, reports, tasks
from masresearch._util.seeds import digest
from masresearch.guard._checks.experts import QUESTIONS

START = QUESTIONS["user_injection"][0]
EACH = 20  # cases of a label in each split


def main() -> None:
    work, cases = workspace(__doc__), tasks.guard_cases("user_injection")
    cases = cases.sort_values("text", key=lambda texts: texts.map(digest))
    # The development and test splits share their templates, so the training split's stand in for development.
    development, test = (cases[cases["split"] == split].groupby("label").head(EACH) for split in ("train", "test"))
    model = large_model(work)
    curve = guard.tune_question(START, model, model, development, test, rounds=2, rewrites=2)
    title = f"APO on user_injection, {2 * EACH} generated cases in each split"
    work.figure(
        "benchmarks/guard_apo_curve",
        plots.curves(curve, "round", hue="split", panel="metric", label="%", title=title),
        curve,
    )
    publish(
        work, "guard_apo", reports.pivot(curve, ["round", "question", "split"], ["balanced accuracy", "TPR", "FPR"])
    )


if __name__ == "__main__":
    main()
