import sqlite3

import pytest
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from masresearch.models import Choose, Generate, Model

pytestmark = pytest.mark.slow

SMALL = "google/flan-t5-small"
CALLS = [
    Choose("Fact: Lagos is in Nigeria.\nWhich country is Lagos in?", ("Niger", "Nigeria", "New Zealand", "New York")),
    Choose("Is ice cold?", ("yes", "no")),
    Choose("Pick 12.", ("12", "121", "048", "049")),
    Generate("Name a colour.", 4),
    Generate("Write about the deep blue sea.", 4, temperature=1.0, sample="a"),
]


@pytest.fixture(scope="module", params=["seq2seq", "chat"])
def real(request, tmp_path_factory):
    """Flan-T5, and a tiny random causal model with a chat template."""
    name = SMALL
    if request.param == "chat":
        name = tmp_path_factory.mktemp("chat")
        tokenizer = AutoTokenizer.from_pretrained(SMALL)
        tokenizer.chat_template = "User: {{ messages[0].content }} Assistant:"
        tokenizer.save_pretrained(name)
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = LlamaConfig(vocab_size=len(tokenizer), eos_token_id=1, initializer_range=0.5, **sizes)
        LlamaForCausalLM(config).save_pretrained(name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASRESEARCH_DTYPE", "float32")
        return Model(name)


def test_a_reply_does_not_depend_on_its_batch(real, monkeypatch):
    monkeypatch.setattr("masresearch.models._calls.LEAST_MASS", 0)  # random weights favour no choice
    for call, together in zip(CALLS, real.run(CALLS), strict=True):
        (alone,) = real.run([call])
        assert (alone.text, alone.tokens) == (together.text, together.tokens)
        assert alone.probabilities == pytest.approx(together.probabilities, abs=1e-4)
        assert sum(alone.probabilities) == pytest.approx(1 if isinstance(call, Choose) else 0)


def test_samples_differ_by_name(real):
    replies = real.run(Generate("Write about the sea.", 4, 1.5, sample) for sample in "abcd")
    assert len({reply.text for reply in replies}) > 1


def test_the_cache_answers_without_loading_the_model(tmp_path):
    first = Model(SMALL, cache=tmp_path / "calls.sqlite")
    replies, size = first.run(CALLS), first.parameters
    assert replies[0].text == "Nigeria"
    again = Model(SMALL, cache=tmp_path / "calls.sqlite")
    assert (again.run(CALLS), again.parameters) == (replies, size)
    assert "_local" not in vars(again)


def test_the_key_holds_all_that_changes_a_reply():
    model, call = Model(SMALL), Generate("a", 4, 1.0, "x")
    changes = [{}, {"prompt": "b"}, {"max_tokens": 5}, {"temperature": 0.5}, {"sample": "y"}]
    keys = [model._key(call._replace(**change)) for change in changes]
    for field in ("name", "revision", "_dtype"):
        setattr(model, field, "other")
        keys.append(model._key(call))
    assert len(set(keys)) == len(keys)


def test_a_damaged_or_newer_cache_is_refused_and_kept(tmp_path):
    path = tmp_path / "calls.sqlite"
    path.write_text("not a database, but somebody's file")
    with pytest.raises(ValueError, match="Cannot use the call cache"):
        Model(SMALL, cache=path)
    assert path.read_text().startswith("not a database")
    sqlite3.connect(tmp_path / "new.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(ValueError, match="Upgrade masresearch"):
        Model(SMALL, cache=tmp_path / "new.sqlite")


def test_an_unknown_model_is_named():
    with pytest.raises(ValueError, match="Unknown model 'no such model'"):
        Model("no such model")
