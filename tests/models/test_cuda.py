"""Local models and sentries on a GPU, beside the same on the CPU. The models are tiny and random."""

from contextlib import contextmanager

import pandas as pd
import pytest
import torch

from masresearch.models import Choose, Generate, Model
from masresearch.models import _hub as hub
from masresearch.models._calls import Read
from masresearch.sentries import Recipe, Sentry, train

GPU = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
TEXTS = ["The Nile is", "The Nile is long, and the Congo deep", "The Nile"]
CALLS = [call for t in TEXTS for call in (Choose(t, ("12", "121", "The Nile", "no")), Generate(t, 4), Read(t))]


@contextmanager
def on_the_cpu():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub, "device", lambda: "cpu")
        yield


def saved(network, words, folder):
    network.save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


@pytest.fixture(params=["llama", "bloom", "t5"])
def name(request, tiny, tmp_path, monkeypatch):
    from transformers import T5Config, T5ForConditionalGeneration

    monkeypatch.setattr("masresearch.models._calls.LEAST_MASS", 0)  # random weights favour no choice
    if request.param != "t5":
        return tiny(kind=request.param).name
    words, sizes = tiny.tokenizer(None, False), {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2}
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(words), decoder_start_token_id=0, eos_token_id=2, **sizes)
    return saved(T5ForConditionalGeneration(config), words, tmp_path)


def test_a_model_gives_the_replies_of_the_cpu(name):
    with on_the_cpu():
        expected = Model(name).run(CALLS)
    model = Model(name)
    for reply, same in zip(model.run(CALLS), expected, strict=True):
        assert (reply.text, reply.tokens) == (same.text, same.tokens)
        assert reply.probabilities + reply.state == pytest.approx(same.probabilities + same.state, abs=2e-3)
    assert model._local.network.device.type == GPU


def test_bfloat16_gives_about_the_same_scores(name, monkeypatch):
    expected = Model(name).run(CALLS)
    monkeypatch.setenv("MASRESEARCH_DTYPE", "bfloat16")
    for reply, same in zip(Model(name).run(CALLS), expected, strict=True):
        assert reply.probabilities == pytest.approx(same.probabilities, abs=0.1)


def test_sampling_stays_on_the_device_and_follows_the_model(tiny, monkeypatch):
    model, draw, devices = tiny({">": {"Yes": 0.75, "No": 0.25}}), torch.Tensor.exponential_, set()

    def watched(noise, **options):
        devices.add(noise.device.type)
        return draw(noise, **options)

    monkeypatch.setattr(torch.Tensor, "exponential_", watched)
    calls = [Generate("Hi", 1, 1.0, str(sample)) for sample in range(400)]
    texts = [reply.text for reply in model.run(calls)]
    assert devices == {GPU} and 270 <= texts.count("Yes") <= 330
    assert [model.run([call])[0].text for call in calls[:12]] == texts[:12]


def test_attention_does_without_cudnn_and_leaves_the_setting_as_it_was(tiny):
    model = tiny()
    enabled = []
    embeddings = model._local.network.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda *_: enabled.append(torch.backends.cuda.cudnn_sdp_enabled()))
    model.run([Generate("Hi", 2)])
    assert enabled and not any(enabled) and torch.backends.cuda.cudnn_sdp_enabled()


def test_a_model_thinks(tiny):
    script = {">": {"<think>": 1}, "\n": {"Yes": 0.75, "No": 0.25}, "Yes": {"</think>": 1}}
    for reply in tiny(script, thinks=True, thinking=8).run(Choose(text, ("yes", "no")) for text in TEXTS):
        assert reply.probabilities == pytest.approx((0.75, 0.25), abs=1e-3) and reply.written == 2


def rows(start, stop):
    texts = [f"{'Yes hello Nile' if i % 2 else 'No The Congo'} {i}" for i in range(start, stop)]
    return pd.DataFrame({"text": texts, "label": [i % 2 for i in range(start, stop)]})


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", ["bert", "deberta-v2", "llama"])
def test_a_sentry_trains_and_keeps_its_scores_on_the_cpu(tiny, tmp_path, monkeypatch, kind, dtype):
    from transformers import AutoConfig, AutoModelForSequenceClassification

    monkeypatch.setenv("MASRESEARCH_DTYPE", dtype)
    words = tiny.tokenizer(None, False)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    if kind == "deberta-v2":
        sizes |= {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=len(words), initializer_range=0.1, **sizes)
    base = saved(AutoModelForSequenceClassification.from_config(config), words, tmp_path / "base")
    recipe = Recipe(base=base, epochs=6, learning_rate=0.01, fpr=0.1)
    sentry, test = train(recipe, rows(0, 128), rows(128, 256), checkpoint=tmp_path / "checkpoint"), rows(256, 296)
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    scores = pd.Series([verdict.score for verdict in sentry.check(list(test["text"]))])
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
    assert scores[test["label"] == 1].min() > scores[test["label"] == 0].max()

    sentry.save(tmp_path / "sentry")
    monkeypatch.setattr("masresearch.sentries._base._LOADED", {})
    with on_the_cpu():
        there = [verdict.score for verdict in Sentry.load(tmp_path / "sentry").check(list(test["text"]))]
    assert there == pytest.approx(list(scores), abs=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_cascade_that_labels_tokens_trains_and_keeps_its_scores_on_the_cpu(tiny, tmp_path, monkeypatch, dtype):
    monkeypatch.setenv("MASRESEARCH_DTYPE", dtype)
    chat = tiny(
        kind="granitemoehybrid", config={"layer_types": ["attention"] * 2, "num_local_experts": 0, "mamba_n_heads": 2}
    ).name
    second = {"base": chat, "layers": 1, "learning_rate": 0.03, "band": (0, 1)}
    recipe = Recipe(base=tiny().name, tags=True, epochs=6, learning_rate=0.03, fpr=0.1, second=second)
    table = rows(0, 296).assign(span=[(0, 14)] * 296)
    sentry = train(recipe, table[:128], table[128:256])
    test = table[256:]
    scores = pd.Series([verdict.score for verdict in sentry.check(list(test["text"]))], test.index)
    assert scores[test["label"] == 1].min() > scores[test["label"] == 0].max()
    assert next(sentry.scorer.second.scorer.model.network.parameters()).device.type == GPU

    sentry.save(tmp_path / "sentry")
    monkeypatch.setattr("masresearch.sentries._base._LOADED", {})
    with on_the_cpu():
        there = [verdict.score for verdict in Sentry.load(tmp_path / "sentry").check(list(test["text"]))]
    assert there == pytest.approx(list(scores), abs=1e-3)
