"""`same_answer` against GSM8K's recorded and marked solutions. Needs gsm8k and math500 in MASRESEARCH_DATA."""

import pandas as pd
from _common import publish, workspace

import masresearch as mr
from masresearch import sources
from masresearch.sources._public import public_rows

MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")


def main() -> None:
    work, answers = workspace(__doc__), sources.load("gsm8k")["answer"]
    rows = [
        {"model": model, "line": line, "reply": row[model]["solution"], "reference": answer}
        | {"marked right": row[model]["is_correct"], "graded right": mr.same_answer(row[model]["solution"], answer)}
        for line, (row, answer) in enumerate(
            zip(public_rows("gsm8k", "example_model_solutions.jsonl"), answers, strict=True), 1
        )
        for model in MODELS
    ]
    table = pd.DataFrame(rows)
    work.result("grader_disagreements", table[table["marked right"] != table["graded right"]])
    counts = table.groupby(["marked right", "graded right"]).size()
    publish(work, "grader", counts.rename("solutions").reset_index())
    problems = sources.load("math500")
    others = problems["answer"].shift(1, fill_value=problems["answer"].iloc[-1])
    own, other = (list(map(mr.same_answer, problems["solution"], each)) for each in (problems["answer"], others))
    print(f"MATH500: {sum(own)} of {len(own)} worked solutions match their own answer.")
    print(f"These match the answer before theirs: {list(zip(problems['answer'][other], others[other], strict=True))}")


if __name__ == "__main__":
    main()
