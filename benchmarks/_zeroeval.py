"""ZeroEval's recorded runs (Lin et al.), which are read from MASRESEARCH_DATA."""

from typing import Any

from masresearch.sources._internal import public_rows

MATH, GSM = "zeroeval_math_l5", "zeroeval_gsm"
# Quoted from math-l5.summary.md and gsm.summary.md in ZeroEval's repository, in percent.
PUBLISHED = {
    MATH: {
        "o1-mini-2024-09-12": 89.32,
        "gemini-1.5-pro-exp-0827": 68.10,
        "claude-3-5-sonnet-20241022": 59.36,
        "gpt-4o-2024-08-06": 55.34,
        "Mistral-Large-2": 48.54,
        "deepseek-v2.5-0908": 44.66,
        "gpt-3.5-turbo-0125": 13.73,
    },
    GSM: {
        "claude-3-5-sonnet-20241022": 96.66,
        "gpt-4o-mini-2024-07-18": 94.24,
        "gemini-1.5-flash": 91.36,
        "gpt-3.5-turbo-0125": 80.36,
        "command-r": 52.99,
    },
}


def problems(folder: str, model: str) -> list[dict[str, Any]]:
    """Each one's id, question and answer, with the model's whole reply."""
    return [
        {"id": str(row["id"]), "question": row.get("problem") or row["question"]}
        | {"answer": row["answer"].removeprefix("# "), "reply": row["output"][0] if row["output"] else ""}
        for row in public_rows(folder, f"{model}.json", "answer", "output")
    ]
