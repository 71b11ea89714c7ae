"""Our encoder for DeBERTa-v3 gives the scores and the gradients of transformers' own."""

from copy import deepcopy

import pytest
import torch
from peft import get_peft_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer, DebertaV2Config

from masresearch.sentries._base import Base

pytestmark = pytest.mark.slow

# Past 128 tokens, distances share a position. Past 256, the table of positions is read whole.
WORDS = [[1], [3, 40, 7], [2, 150], [400, 20]]


def build(folder, tokenizer, **changes):
    sizes = {"hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    v3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": "p2c|c2p", "position_buckets": 256}
    words = AutoTokenizer.from_pretrained(tokenizer)
    config = DebertaV2Config(vocab_size=len(words), num_hidden_layers=3, initializer_range=0.4, **sizes, **v3 | changes)
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return Base(str(folder), "")


@pytest.mark.parametrize("changes", [{}, {"position_buckets": -1}, {"share_att_key": False}, {"conv_kernel_size": 3}])
def test_scores_and_gradients_are_those_of_transformers(tiny_base, tmp_path, changes):
    base = build(tmp_path, tiny_base, **changes)
    plain = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    config = base.lora(4)
    ours, theirs = (get_peft_model(network, deepcopy(config)).eval() for network in (base.network, plain))
    for weight in ours.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.2)
    theirs.load_state_dict(ours.state_dict())
    ours = ours.double()
    theirs = theirs.double().to(base.network.device)
    for lengths in WORDS:
        draws = [torch.randint(4, plain.config.vocab_size, (length,)).tolist() for length in lengths]
        rows = [{"input_ids": ids, "attention_mask": [1] * len(ids)} for ids in draws]
        found = []
        for model in (ours, theirs):
            model.zero_grad()
            margins = base.margins(model, rows)
            margins.sum().backward()
            with model.disable_adapter():
                bare = base.margins(model, rows)
            found.append([margins, bare, *(weight.grad for weight in model.parameters() if weight.requires_grad)])
        assert not torch.allclose(*found[1][:2], atol=1e-3)
        torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
