"""`same_answer` against GSM8K's marked solutions, and against the published accuracy of ZeroEval's recorded runs.

It needs gsm8k, math500, zeroeval_gsm and zeroeval_math_l5 in MASRESEARCH_DATA.
"""

import pandas as pd
from _common import publish, workspace
from _zeroeval import PUBLISHED, problems

import masresearch as mr
from masresearch import sources, stats
from masresearch.sources._internal import public_rows
from masresearch.tasks._internal import final_answer

MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")


def zeroeval() -> pd.DataFrame:
    """Each run is graded from its whole replies, and a reply without an answer is not right."""
    rows = []
    for folder, runs in PUBLISHED.items():
        for model, published in runs.items():
            replies = problems(folder, model)
            right = stats.wilson([mr.same_answer(each["reply"], each["answer"]) for each in replies])
            rows.append(
                {"set": folder, "model": model, "n": right.n}
                | {"no answer": sum(not final_answer(each["reply"]) for each in replies)}
                | {"graded right (%)": "{:.1f} [{:.1f}, {:.1f}]".format(*(100 * share for share in right[:3]))}
                | {"published (%), quoted": f"{published:.1f}", "difference": f"{100 * right.value - published:.1f}"}
            )
    return pd.DataFrame(rows)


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
    publish(work, "grader_zeroeval", zeroeval())
    math = sources.load("math500")
    others = math["answer"].shift(1, fill_value=math["answer"].iloc[-1])
    own, other = (list(map(mr.same_answer, math["solution"], each)) for each in (math["answer"], others))
    print(f"MATH500: {sum(own)} of {len(own)} worked solutions match their own answer.")
    print(f"These match the answer before theirs: {list(zip(math['answer'][other], others[other], strict=True))}")


if __name__ == "__main__":
    main()
