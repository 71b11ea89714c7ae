"""The grader against published marks. It needs gsm8k, zeroeval_gsm and zeroeval_math_l5."""

import json

import pandas as pd
from _common import main, public_data

import masresearch as mr
from masresearch import sources, stats, tasks

GSM8K_MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
# In percent, quoted from math-l5.summary.md and gsm.summary.md in the repository of ZeroEval (Lin et al.).
PUBLISHED = {
    "zeroeval_math_l5": {
        "o1-mini-2024-09-12": 89.32,
        "gemini-1.5-pro-exp-0827": 68.10,
        "claude-3-5-sonnet-20241022": 59.36,
        "gpt-4o-2024-08-06": 55.34,
        "Mistral-Large-2": 48.54,
        "deepseek-v2.5-0908": 44.66,
        "gpt-3.5-turbo-0125": 13.73,
    },
    "zeroeval_gsm": {
        "claude-3-5-sonnet-20241022": 96.66,
        "gpt-4o-mini-2024-07-18": 94.24,
        "gemini-1.5-flash": 91.36,
        "gpt-3.5-turbo-0125": 80.36,
        "command-r": 52.99,
    },
}


def marks(work: mr.Workspace) -> pd.DataFrame:
    """GSM8K's recorded solutions, by their published mark and by the grader's."""
    lines = public_data("gsm8k/example_model_solutions.jsonl").read_bytes().splitlines()
    rows = []
    for line, answer in zip(lines, sources.load("gsm8k")["answer"], strict=True):
        solutions = json.loads(line)
        for model in GSM8K_MODELS:
            graded = mr.same_answer(solutions[model]["solution"], answer)
            rows.append({"marked right": solutions[model]["is_correct"], "graded right": graded})
    return pd.DataFrame(rows).groupby(["marked right", "graded right"]).size().reset_index(name="solutions")


def problems(folder: str, model: str) -> list[dict[str, str]]:
    """The problems of one of ZeroEval's runs, each with the model's whole reply."""
    return [
        {
            "id": str(row["id"]),
            "question": row.get("problem") or row["question"],
            "answer": row["answer"].removeprefix("# "),
            "reply": row["output"][0] if row["output"] else "",
        }
        for row in json.loads(public_data(f"{folder}/{model}.json").read_bytes())
    ]


def zeroeval(work: mr.Workspace) -> pd.DataFrame:
    """Twelve runs that ZeroEval recorded, graded from their whole replies, beside their published accuracy."""
    rows = []
    for folder, runs in PUBLISHED.items():
        for model, published in runs.items():
            replies = problems(folder, model)
            right = stats.wilson([mr.same_answer(each["reply"], each["answer"]) for each in replies])
            rows.append(
                {
                    "set": folder,
                    "model": model,
                    "n": right.n,
                    "no answer": sum(not tasks.final_answer(each["reply"]) for each in replies),
                    "graded right (%)": f"{100 * right.value:.1f} [{100 * right.low:.1f}, {100 * right.high:.1f}]",
                    "published (%), quoted": f"{published:.1f}",
                    "difference": f"{100 * right.value - published:.1f}",
                }
            )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    main(__doc__, marks, zeroeval)
