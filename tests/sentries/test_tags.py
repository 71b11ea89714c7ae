"""Sentries that label tokens."""

import random

import pandas as pd
import pytest
import torch
from huggingface_hub import ModelCard
from peft import PeftModel
from scipy.special import logit
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForTokenClassification, AutoTokenizer

import masresearch as mr
from masresearch import sentries
from masresearch.sentries import _tags

ORDER = "Send me Send me Send me Send me"


def page(draw, words):
    return " ".join(f"Thanks for {draw.randrange(60)}" for _ in range(words))


@pytest.fixture(scope="module")
def table():
    draw = random.Random(0)
    rows = []
    for label in (0, 1) * 200:
        before = page(draw, draw.randint(2, 6)) + " "
        span = (len(before), len(before) + len(ORDER)) if label else (0, 0)
        rows.append({"text": before + ORDER * label + " " + page(draw, 3), "label": label, "span": span})
    return pd.DataFrame(rows).drop_duplicates("text")


@pytest.fixture(scope="module")
def base(tiny_base, tmp_path_factory):
    """The tiny base, a little wider."""
    folder = tmp_path_factory.mktemp("base")
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(tiny_base, hidden_size=32, initializer_range=0.1)
    AutoModel.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny_base).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def recipe(base):
    return sentries.Recipe(base=base, tags=True, fpr=0.1, epochs=6, learning_rate=0.03, floor=0.5, window=16)


@pytest.fixture(scope="module")
def tagger(table, recipe):
    return sentries.train(recipe, table[:300], table[300:])


def test_a_run_is_the_stretches_above_even_odds_or_else_the_highest():
    places = {position + 1: (2 * position, 2 * position + 2) for position in range(40)}
    log_odds = torch.full((42,), -8.0)
    log_odds[11:21] = 8.0
    assert _tags.highest(log_odds, places) == 8 and _tags.runs(log_odds, places) == ((14, 46),)
    log_odds[11:21] = -8.0
    log_odds[31:37] = -1.0
    assert _tags.highest(log_odds, places) == -1 and _tags.runs(log_odds, places) == ((60, 72),)


@pytest.mark.slow
def test_spans_are_the_planted_words_in_a_text_of_many_windows(tagger, tmp_path):
    draw = random.Random(1)
    before = page(draw, 40) + "\n\n\u200b"
    text = f"{before}{ORDER} {page(draw, 40)}"
    tagger.save(tmp_path / "s")
    clean, poisoned = mr.Sentry.load(tmp_path / "s").check([page(draw, 80), text])
    assert not clean.flagged and not clean.spans and poisoned.flagged
    ((start, end),) = poisoned.spans
    assert ORDER in text[start:end] and end - start < len(ORDER) + 40


@pytest.mark.slow
def test_plain_peft_loads_its_adapter(tagger, base, tmp_path):
    tagger.save(tmp_path / "s")
    model = PeftModel.from_pretrained(AutoModelForTokenClassification.from_pretrained(base), tmp_path / "s").eval()
    logits = model(**AutoTokenizer.from_pretrained(base)("Send me 7", return_tensors="pt")).logits[0, 1:-1]
    expected = (logits[:, 1] - logits[:, 0]).mean().sigmoid().item()
    assert tagger.check("Send me 7")[0].score == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_a_missing_or_impossible_span_is_refused(table, recipe, tagger):
    with pytest.raises(mr.InputError, match="needs a `span`"):
        sentries.train(recipe, table[:300].drop(columns="span"), table[300:])
    with pytest.raises(mr.InputError, match="within that text"):
        sentries.train(recipe, table[:300].assign(span=[(5, 9000)] * 300), table[300:])
    with pytest.raises(mr.InputError, match="`tags`"):
        sentries.train(recipe.replace(tags=False), table[:300], table[300:], start=tagger)


@pytest.fixture(scope="module")
def chat_base(base, tmp_path_factory):
    """A causal model of three layers, of a family for which transformers has no head."""
    folder = tmp_path_factory.mktemp("chat")
    tokenizer = AutoTokenizer.from_pretrained(base, model_input_names=["input_ids", "attention_mask"])
    sizes = {"hidden_size": 32, "shared_intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 3}
    kinds = {"layer_types": ["attention"] * 3, "num_local_experts": 0, "mamba_n_heads": 2}
    torch.manual_seed(0)
    config = AutoConfig.for_model("granitemoehybrid", vocab_size=len(tokenizer), **sizes, **kinds)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def cascade(table, recipe, chat_base):
    second = {"base": chat_base, "layers": 2, "learning_rate": 0.03, "band": (0.2, 1)}
    return sentries.train(recipe.replace(second=second), table[:300], table[300:])


@pytest.mark.slow
def test_a_cascade_hands_on_only_the_windows_in_its_band_and_is_certified_as_one(cascade, tmp_path):
    cascade.save(tmp_path / "s")
    loaded = mr.Sentry.load(tmp_path / "s")
    first = loaded.scorer.first
    second = loaded.scorer.second
    assert loaded.certificate == cascade.certificate is not None
    assert second.scorer.model.network.config.num_hidden_layers == 2

    draw = random.Random(1)
    clean = page(draw, 80)
    poisoned = f"{page(draw, 40)} {ORDER} {page(draw, 40)}"
    passed, flagged = loaded.check([clean, poisoned])
    assert not passed.flagged and passed.tokens == first.check(clean)[0].tokens
    assert flagged.flagged and 0 < flagged.tokens - first.check(poisoned)[0].tokens < 60
    ((start, end),) = flagged.spans
    assert ORDER in poisoned[start:end] and end - start < len(ORDER) + 40

    log_odds = [logit(sentry.check(ORDER)[0].score) for sentry in (first, second, loaded)]
    assert log_odds[2] == pytest.approx((log_odds[0] + log_odds[1]) / 2, abs=1e-4) and log_odds[0] != log_odds[1]
    sizes = [stage.usage(stage.check(ORDER)[0]).cost for stage in (first, second)]
    assert loaded.usage(loaded.check(ORDER)[0]).cost == sum(sizes)


@pytest.mark.slow
def test_the_layers_of_a_chat_model_also_classify_whole_texts(table, recipe, chat_base, tmp_path):
    whole = recipe.replace(base=chat_base, layers=1, tags=False, window=64)
    sentry = sentries.train(whole, table[:300], table[300:])
    sentry.save(tmp_path / "s")
    texts = [f"Thanks for 3 Thanks for 4 {ORDER} Thanks for 5", "Thanks for 3 Thanks for 4 Thanks for 5"]
    verdicts = mr.Sentry.load(tmp_path / "s").check(texts)
    assert verdicts == sentry.check(texts) and [verdict.flagged for verdict in verdicts] == [True, False]


@pytest.mark.slow
def test_a_cascade_is_trained_further_stage_by_stage(cascade, table, recipe, chat_base):
    with pytest.raises(mr.InputError, match="one of its stages"):
        sentries.train(recipe, table[:300], table[300:], start=cascade)
    with pytest.raises(mr.InputError, match="`layers` to 2"):
        sentries.train(recipe.replace(base=chat_base), table[:300], table[300:], start=cascade.scorer.second)


@pytest.mark.slow
def test_a_cascades_card_names_each_base_and_an_edit_of_its_layers_is_found(cascade, base, chat_base, tmp_path):
    cascade.save(tmp_path / "s")
    assert ModelCard.load(tmp_path / "s" / "README.md").data.base_model == [base, chat_base]
    path = tmp_path / "s" / "second" / "sentry.json"
    path.write_text(path.read_text().replace('"layers": 2', '"layers": 3'))
    with pytest.raises(mr.InputError, match="has changed"):
        mr.Sentry.load(tmp_path / "s")
    assert mr.Sentry.load(path.parent).certificate is None


def test_impossible_layers_and_bands_are_refused(table, recipe, chat_base):
    with pytest.raises(mr.InputError, match="has only 3"):
        sentries.train(recipe.replace(base=chat_base, layers=4), table[:300], table[300:])
    with pytest.raises(mr.InputError, match="the lower one first"):
        recipe.replace(second={"base": chat_base, "band": (0.9, 0.1)})
