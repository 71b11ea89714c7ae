"""Training under `accelerate launch`, on two processes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

import masresearch as mr
from masresearch.sentries import Recipe, train

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def launch(*script):
    program = [Path(sys.executable).with_name("accelerate"), "launch"]
    program += ["--config_file", "training/accelerate/two_cpus.yaml", *script]
    return subprocess.run(program, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True, timeout=600).stdout


def assert_same_adapter(one, other):
    for name, weights in one.scorer.adapter.tensors().items():
        assert other.scorer.adapter.tensors()[name].allclose(weights, atol=1e-4)
    assert any(t.any() for name, t in one.scorer.adapter.tensors().items() if "lora_B" in name)


def test_two_processes_train_what_one_does_on_a_base_without_an_entailment_head(fact, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8}
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model("bert", **sizes)).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(json.dumps({"base": str(tmp_path / "base"), "rows": 32, "calibration_rows": 300}))
    printed = launch("training/train.py", recipe, "--out", tmp_path / "s")
    trained = mr.Sentry.load(tmp_path / "s")
    assert printed.count("Sentry(") == 1 and trained.certificate.n == 300  # one of the two is the main process
    splits = fact.statements("train"), fact.statements("calibration")
    assert_same_adapter(trained, train(Recipe.from_file(recipe), *splits, reference=fact.reference))
    assert not trained.check("Lyon is in France.")[0].abstained


def test_two_processes_train_on_rows_that_are_longer_than_a_window(tiny_base, orders, tmp_path):
    # The processes get different numbers of long rows.
    rows = orders[:96].assign(
        text=[text + f" for {i}" * (20 if i % 5 == 0 else 0) for i, text in orders.text[:96].items()]
    )
    rows.to_csv(tmp_path / "rows.csv")
    recipe = Recipe(base=tiny_base, window=16, fpr=0.2)
    (tmp_path / "script.py").write_text(f"""
import pandas as pd
from accelerate import PartialState
from masresearch.sentries import Recipe, train

rows = pd.read_csv({str(tmp_path / "rows.csv")!r})
sentry = train({recipe!r}, rows[:64], rows[64:])
if PartialState().is_main_process:
    sentry.save({str(tmp_path / "s")!r})
PartialState().destroy_process_group()
""")
    launch(tmp_path / "script.py")
    assert_same_adapter(mr.Sentry.load(tmp_path / "s"), train(recipe, rows[:64], rows[64:]))
