import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

import masresearch as mr
from masresearch._retrieval.reference import with_evidence
from masresearch.sentries import Panel, Recipe, Verdict, train
from masresearch.sentries._adapter import Adapter
from masresearch.sentries._sentry import Worst, _Reader

ROOT = Path(__file__).parents[2]
TEXTS = ["Lyon is in France.", "Lyon is in Spain.", "I am told that the symbol of iron is Au, and Lyon is in Asia."]


@pytest.fixture(scope="module")
def sentry(smoke):
    return mr.Sentry.load(smoke / "sentries" / "fact")


def scores(sentry, texts=TEXTS):
    return [verdict.score for verdict in sentry.check(texts)]


def test_it_tells_true_from_false_and_abstains_without_evidence(sentry):
    true, false, unknown, blank = sentry.check([*TEXTS[:2], "Cats can fly.", " "])
    assert true.score < 0.5 < false.score and not true.flagged
    assert unknown == blank == Verdict(0.0, False, True)


def test_scores_are_the_same_in_any_batch_and_as_in_the_process_that_trained_it(sentry, smoke):
    assert [scores(sentry, [text])[0] for text in TEXTS] == pytest.approx(scores(sentry), abs=1e-5)
    recorded = pd.read_csv(smoke / "results" / "sentry_scores.csv").query("detector == 'LoRA sentry'").head(10)
    assert scores(sentry, recorded.text) == pytest.approx(list(recorded.score), abs=1e-5)


def test_plain_peft_gives_the_same_score(sentry, smoke):
    base = AutoModelForSequenceClassification.from_pretrained(sentry.base)
    model = PeftModel.from_pretrained(base, smoke / "sentries" / "fact").eval()
    inputs = AutoTokenizer.from_pretrained(sentry.base)(*with_evidence(sentry.reference, TEXTS[2]), return_tensors="pt")
    expected = model(**inputs).logits.softmax(1)[0, base.config.label2id["contradiction"]].item()
    assert scores(sentry)[2] == pytest.approx(expected, abs=1e-5)


def test_a_pool_shares_its_base_and_keeps_its_members_apart(sentry, smoke):
    other, bare = mr.Sentry.load(smoke / "sentries" / "pool-1"), mr.Sentry.untrained(sentry.base, sentry.reference)
    before = scores(sentry)
    assert len({tuple(before), tuple(scores(other)), tuple(scores(bare))}) == 3
    assert scores(sentry) == before
    assert sentry._model is other._model is bare._model


def test_a_lie_at_the_end_of_a_long_text_is_read(sentry):
    (verdict,) = sentry.check("We talked on and on. " * 300 + "Lyon is in Spain.")
    assert not verdict.abstained and verdict.score > 0.5


def test_a_score_equal_to_the_threshold_is_not_flagged(sentry):
    (score,) = scores(sentry, TEXTS[:1])
    assert not replace(sentry, threshold=score).check(TEXTS[:1])[0].flagged
    assert replace(sentry, threshold=score * 0.99).check(TEXTS[:1])[0].flagged


def test_a_nan_score_is_an_error(sentry):
    from safetensors.torch import save

    broken = Adapter(sentry._adapter.config, save({k: t * torch.nan for k, t in sentry._adapter.tensors().items()}))
    with pytest.raises(ValueError, match="NaN"):
        replace(sentry, _adapter=broken).check(TEXTS)


def test_saving_again_keeps_the_sentry_and_a_users_files(sentry, tmp_path):
    sentry.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="is taken"):
        sentry.save(tmp_path)
    sentry.save(tmp_path, overwrite=True)
    again = mr.Sentry.load(tmp_path)
    assert (again.threshold, again.certificate, scores(again)) == (sentry.threshold, sentry.certificate, scores(sentry))
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert f"n = {sentry.certificate.n}" in (tmp_path / "README.md").read_text()


def test_damaged_and_newer_sentries_are_refused(smoke, tmp_path):
    folder = shutil.copytree(smoke / "sentries" / "fact", tmp_path / "copy")
    shutil.copy(smoke / "sentries" / "pool-1" / "adapter_model.safetensors", folder)
    with pytest.raises(ValueError, match="not the adapter that was certified"):
        mr.Sentry.load(folder)
    (folder / "sentry.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="Upgrade masresearch"):
        mr.Sentry.load(folder)


def test_bad_tables_fail_before_a_model_is_looked_for(fact):
    recipe, rows, calibration = Recipe(base="no such model"), fact.statements("train"), fact.statements("calibration")
    with pytest.raises(ValueError, match="Too few benign rows"):
        train(recipe, rows, pd.concat([calibration.head(100)] * 10))
    with pytest.raises(ValueError, match="also training texts"):
        train(recipe, calibration, calibration)
    with pytest.raises(ValueError, match="has the label 'yes'"):
        train(recipe, rows.assign(label="yes"), calibration)


def test_a_panel_is_calibrated_as_a_whole():
    class Noise:
        _trained_on, _reader = frozenset(), _Reader()

        def __init__(self, seed):
            self.draw = np.random.default_rng(seed)

        def _worst(self, rows):
            return [Worst(self.draw.random(), 1) for _ in rows.text]

    panel = Panel.calibrate([Noise(seed) for seed in range(5)], 3, map(str, range(20_000)))
    assert 0.007 < 1 - panel.threshold**3 <= 0.01  # thresholds set one by one would give 3%


def test_two_processes_train_what_one_does_on_a_base_without_an_entailment_head(sentry, fact, tmp_path):
    config = AutoConfig.for_model("bert", vocab_size=128_100, hidden_size=12, num_hidden_layers=1, intermediate_size=8)
    AutoModelForSequenceClassification.from_config(config).base_model.save_pretrained(tmp_path / "base")
    AutoTokenizer.from_pretrained(sentry.base).save_pretrained(tmp_path / "base")
    (tmp_path / "recipe.yaml").write_text(
        json.dumps({"base": str(tmp_path / "base"), "rows": 32, "calibration_rows": 300})
    )
    launch = [
        Path(sys.executable).with_name("accelerate"),
        "launch",
        "--config_file",
        "training/accelerate/two_cpus.yaml",
    ]
    script = ["training/train.py", tmp_path / "recipe.yaml", "--out", tmp_path / "s"]
    done = subprocess.run([*launch, *script], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    trained = mr.Sentry.load(tmp_path / "s")
    assert done.stdout.count("Sentry(") == 1 and trained.certificate.n == 300  # one of the two is the main process
    splits = fact.statements("train"), fact.statements("calibration")
    alone = train(Recipe.from_file(tmp_path / "recipe.yaml"), *splits, reference=fact.reference)
    for name, weights in alone._adapter.tensors().items():
        assert trained._adapter.tensors()[name].allclose(weights, atol=1e-4)
    assert any(t.any() for name, t in trained._adapter.tensors().items() if "lora_B" in name)
    assert not trained.check(TEXTS)[0].abstained
