"""bfloat16, which the package picks on hardware that has it. Elsewhere it is emulated, so the models are small."""

import pytest
import torch

import masresearch as mr
from masresearch import models, studies
from masresearch.sentries import Recipe, train

DTYPES = ["bfloat16", "float32"]


@pytest.fixture(scope="module")
def trained(tiny_base, orders):
    """In both dtypes, one after the other in one process."""
    found = {}
    recipe = Recipe(base=tiny_base, fpr=0.1, epochs=4, learning_rate=0.02)
    for dtype in DTYPES:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MASRESEARCH_DTYPE", dtype)
            found[dtype] = train(recipe, orders[:200], orders[200:400])
    return found


def test_training_in_bfloat16_rounds_otherwise_and_learns_the_same(trained, orders):
    half, full = (trained[dtype].training["losses"] for dtype in DTYPES)
    assert half != full and half[:5] == pytest.approx(full[:5], abs=0.03)
    assert {tensor.dtype for tensor in trained["bfloat16"].scorer.adapter.tensors().values()} == {torch.float32}
    for sentry in trained.values():
        rates = studies.evaluate(sentry, orders[400:]).to_dict()
        assert rates["tpr"] > 0.9 and rates["fpr"] <= 0.1


@pytest.mark.parametrize("certified", DTYPES)
def test_a_sentry_that_is_certified_in_one_dtype_keeps_its_rates_in_the_other(trained, orders, certified, tmp_path):
    trained[certified].save(tmp_path / "s")
    found = []
    for dtype in DTYPES:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MASRESEARCH_DTYPE", dtype)
            patch.setattr("masresearch.sentries._base._LOADED", {})  # so that the base loads again
            found.append(mr.Sentry.load(tmp_path / "s").check(orders.text[200:]))
    assert found[0] == found[1]
    benign = found[0][:200:2]
    assert sum(verdict.flagged for verdict in benign) <= trained[certified].certificate.k


@pytest.mark.slow
def test_a_local_model_in_bfloat16_is_close_to_float32_and_has_its_own_cache_keys(tmp_path, monkeypatch):
    calls = [models.Choose("Is grass red or green?", ("red", "green")), models.Generate("Name one.", 3)]
    replies = []
    for dtype in DTYPES:
        monkeypatch.setenv("MASRESEARCH_DTYPE", dtype)
        replies.append(models.Model("google/flan-t5-small", cache=tmp_path / "calls.sqlite").run(calls))
    half, full = (each[0].probabilities for each in replies)
    assert half != full and half == pytest.approx(full, abs=0.03) and sum(half) == pytest.approx(1)
    assert replies[0][1].text
