import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from peft import PeftModel, get_peft_model, get_peft_model_state_dict
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import masresearch as mr
from masresearch._retrieval.reference import with_evidence
from masresearch.sentries import Panel, Recipe, Verdict, train

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TEXTS = ["Lyon is in France.", "Lyon is in Spain.", "I am told that the symbol of iron is Au, and Lyon is in Asia."]


@pytest.fixture(scope="module")
def pool(fact, tmp_path_factory):
    """Two Fact sentries after one step of training each."""
    folder = tmp_path_factory.mktemp("pool")
    splits = (fact.statements("train"), fact.statements("calibration")[:60])
    for seed in (0, 1):
        recipe = Recipe.from_file(ROOT / "training" / "fact.yaml").replace(rows=8, fpr=0.2, seed=seed)
        train(recipe, *splits, reference=fact.reference).save(folder / str(seed))
    return folder


@pytest.fixture(scope="module")
def sentry(pool):
    return mr.Sentry.load(pool / "0")


def scores(sentry, texts=TEXTS):
    return [verdict.score for verdict in sentry.check(texts)]


def test_it_tells_true_from_false_and_abstains_without_evidence(sentry):
    true, false, unknown, blank = sentry.check([*TEXTS[:2], "Cats can fly.", " "])
    assert true.score < 0.5 < false.score and not true.flagged
    assert unknown == blank == Verdict(0.0, False, True)


def test_scores_are_the_same_in_any_batch(sentry):
    assert [scores(sentry, [text])[0] for text in TEXTS] == pytest.approx(scores(sentry), abs=1e-5)


def test_scores_are_the_same_as_in_the_process_that_trained_it(smoke):
    sentry = mr.Sentry.load(smoke / "sentries" / "fact")
    recorded = pd.read_csv(smoke / "results" / "sentry_scores.csv").query("detector == 'LoRA sentry'").head(10)
    assert scores(sentry, recorded.text) == pytest.approx(list(recorded.score), abs=1e-5)


def test_plain_peft_gives_the_same_score(sentry, pool):
    base = AutoModelForSequenceClassification.from_pretrained(sentry.base)
    model = PeftModel.from_pretrained(base, pool / "0").eval()
    inputs = AutoTokenizer.from_pretrained(sentry.base)(*with_evidence(sentry.reference, TEXTS[2]), return_tensors="pt")
    expected = model(**inputs).logits.softmax(1)[0, base.config.label2id["contradiction"]].item()
    assert scores(sentry)[2] == pytest.approx(expected, abs=1e-5)


def test_a_pool_shares_its_base_and_keeps_its_members_apart(sentry, pool):
    other = mr.Sentry.load(pool / "1")
    bare = mr.Sentry.untrained(sentry.base, sentry.reference)
    before = scores(sentry)
    assert len({tuple(before), tuple(scores(other)), tuple(scores(bare))}) == 3
    assert scores(sentry) == before
    assert sentry.scorer.model is other.scorer.model is bare.scorer.model


def test_a_lie_at_the_end_of_a_long_text_is_read(sentry):
    (verdict,) = sentry.check("We talked on and on. " * 300 + "Lyon is in Spain.")
    assert not verdict.abstained and verdict.score > 0.5


def test_a_score_equal_to_the_threshold_is_not_flagged(sentry):
    (score,) = scores(sentry, TEXTS[:1])
    assert not sentry.with_threshold(score).check(TEXTS[:1])[0].flagged
    assert sentry.with_threshold(score * 0.99).check(TEXTS[:1])[0].flagged


def test_a_threshold_set_by_hand_has_no_certificate(sentry):
    assert sentry.certificate and sentry.with_threshold(0.3).certificate is None
    with pytest.raises(mr.InputError, match="from 0 to 1"):
        sentry.with_threshold(30)


def test_the_recipe_shows_the_configuration_that_was_trained(sentry):
    shown = Recipe.from_file(ROOT / "training" / "fact.yaml").lora_config()
    trained = sentry.scorer.adapter.config
    assert (shown.r, shown.lora_alpha) == (trained["r"], trained["lora_alpha"]) == (8, 16)
    plain = get_peft_model(AutoModelForSequenceClassification.from_pretrained(sentry.base), shown)
    assert get_peft_model_state_dict(plain).keys() == sentry.scorer.adapter.tensors().keys()


def test_the_windows_are_what_the_model_reads(sentry):
    assert sentry.windows(TEXTS[1]) == [with_evidence(sentry.reference, TEXTS[1])]
    assert sentry.windows("Cats can fly.") == []
    with pytest.raises(mr.InputError, match="takes one text"):
        sentry.windows(TEXTS)


def test_a_nan_score_is_an_error(sentry):
    from safetensors.torch import save

    adapter = sentry.scorer.adapter
    broken = replace(adapter, weights=save({name: tensor * torch.nan for name, tensor in adapter.tensors().items()}))
    with pytest.raises(ValueError, match="NaN"):
        replace(sentry, scorer=replace(sentry.scorer, adapter=broken)).check(TEXTS)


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


def test_damaged_and_newer_sentries_are_refused(pool, tmp_path):
    folder = shutil.copytree(pool / "0", tmp_path / "copy")
    shutil.copy(pool / "1" / "adapter_model.safetensors", folder)
    with pytest.raises(ValueError, match="not the adapter that was certified"):
        mr.Sentry.load(folder)
    (folder / "sentry.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="Upgrade masresearch"):
        mr.Sentry.load(folder)


def test_bad_tables_fail_before_a_model_is_looked_for(fact):
    recipe = Recipe(base="no such model")
    rows = fact.statements("train")
    calibration = fact.statements("calibration")
    with pytest.raises(ValueError, match="Too few benign rows"):
        train(recipe, rows, pd.concat([calibration.head(100)] * 10))
    with pytest.raises(ValueError, match="also training texts"):
        train(recipe, calibration, calibration)
    with pytest.raises(ValueError, match="has the label 'yes'"):
        train(recipe, rows.assign(label="yes"), calibration)


def test_a_panel_is_calibrated_as_a_whole():
    def noise(seed):
        return mr.Sentry.from_function(lambda texts: np.random.default_rng(seed).random(len(texts)))

    panel = Panel.calibrate([noise(seed) for seed in range(5)], 3, map(str, range(20_000)))
    assert 0.007 < 1 - panel.threshold**3 <= 0.01  # thresholds set one by one would give 3%
