"""The public sets that come from the Hugging Face hub, as files with the names that their authors gave them."""

from collections.abc import Callable

import pandas as pd


def _table(repository: str, configuration: str, split: str) -> pd.DataFrame:
    from datasets import load_dataset

    return load_dataset(repository, configuration, split=split).to_pandas()


def _mmlu(repository: str) -> dict[str, str]:
    table = _table(repository, "all", "test")
    options = pd.DataFrame(table["choices"].tolist(), columns=list("ABCD"))
    letters = table["answer"].map(dict(enumerate("ABCD")))
    subjects = pd.concat([table["question"], options, letters], axis=1).groupby(table["subject"])
    return {f"test/{subject}_test.csv": part.to_csv(index=False) for subject, part in subjects}


def _commonsenseqa(repository: str) -> dict[str, str]:
    table = _table(repository, "default", "validation")
    return {"dev_rand_split.jsonl": table.to_json(orient="records", lines=True)}


FILES: dict[str, Callable[[str], dict[str, str]]] = {"mmlu": _mmlu, "commonsenseqa": _commonsenseqa}
"""For each set, the text of its files by their names."""
