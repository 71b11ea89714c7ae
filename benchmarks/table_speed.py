"""Time and peak memory of `sentry train` on 5,000 short rows, beside a plain transformers Trainer with peft.

The peer trains the same base on the same training rows, and scores the others. It certifies and reports nothing.
Then `sentry check`, on inputs of growing size.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

BASE = "sentence-transformers/all-MiniLM-L6-v2"


def peer(splits: Path, out: Path) -> None:
    from datasets import Dataset
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

    table, tokenizer = pd.read_csv(splits, keep_default_na=False), AutoTokenizer.from_pretrained(BASE)
    train, others = (
        Dataset.from_pandas(table.loc[table["split"].isin(names), ["text", "label"]], preserve_index=False).map(
            lambda rows: tokenizer(rows["text"], truncation=True), batched=True
        )
        for names in (["train"], ["calibration", "test"])
    )
    config = LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=16, target_modules="all-linear")
    model = get_peft_model(AutoModelForSequenceClassification.from_pretrained(BASE), config)
    sizes = {"per_device_train_batch_size": 16, "per_device_eval_batch_size": 16, "num_train_epochs": 1}
    arguments = TrainingArguments(str(out), learning_rate=1e-3, report_to="none", save_strategy="no", **sizes)
    trainer = Trainer(model, arguments, train_dataset=train, processing_class=tokenizer)
    trainer.train()
    trainer.predict(others)


def measure(*command: object) -> tuple[float, float]:
    """Seconds and gigabytes."""
    began = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main() -> None:
    from _common import publish, workspace
    from huggingface_hub import snapshot_download

    from masresearch.tasks import guard_cases

    work = workspace(__doc__)
    snapshot_download(BASE, allow_patterns=["*.json", "*.txt", "model.safetensors"])  # not part of either time
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        turns = guard_cases("user_injection").sample(5000, random_state=0)
        turns[["text", "label"]].to_csv(folder / "t.csv")
        program = Path(sys.executable).with_name("masresearch")
        ours = measure(program, "sentry", "train", folder / "t.csv", "--out", folder / "ours", "--base", BASE)
        theirs = measure(sys.executable, __file__, "peer", folder / "ours" / "splits.csv", folder / "peer")
        tables = {
            "1,000 rows": turns["text"][:1000],
            "10,000 rows": pd.concat([turns["text"], turns["text"] + " Thanks."]),
            "one text of 20,000 characters": pd.Series([" ".join(turns["text"])[:20_000]], name="text"),
            "one text of 200,000 characters": pd.Series([" ".join(turns["text"])[:200_000]], name="text"),
            "one text of 400,000 characters": pd.Series([" ".join(turns["text"])[:400_000]], name="text"),
        }
        checks = {}
        for size, texts in tables.items():
            texts.to_csv(folder / "check.csv")
            checks[f"sentry check, {size}"] = measure(program, "sentry", "check", folder / "ours", folder / "check.csv")
    rows = {
        "sentry train": ours,
        "Trainer with peft": theirs,
        "ratio": [a / b for a, b in zip(ours, theirs, strict=True)],
    }
    rows |= checks
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="one run of"), ["seconds", "peak GB"])
    publish(work, "table_speed", table.round(2).reset_index())


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        peer(*map(Path, sys.argv[2:]))
    else:
        main()
