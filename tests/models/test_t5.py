"""Our reading of T5's next token gives the logits of transformers' own."""

import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration

from masresearch.models import _t5


def padded(lengths):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return {"input_ids": torch.randint(2, 50, mask.shape) * mask, "attention_mask": mask}


@pytest.mark.parametrize(
    "kind", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}], ids=["t5", "flan-t5"]
)
@pytest.mark.parametrize(("prompts", "rows", "replies"), [([1], [0], [1]), ([3, 200, 9], [0, 1, 1, 2], [1, 4, 2, 1])])
@torch.inference_mode()
def test_the_logits_are_those_of_transformers(kind, prompts, rows, replies):
    torch.manual_seed(0)
    config = T5Config(vocab_size=50, d_model=16, d_kv=6, d_ff=24, num_layers=2, num_heads=3, **kind)
    network, inputs, begun = T5ForConditionalGeneration(config).eval(), padded(prompts), padded(replies)
    plain = network(**{name: each[rows] for name, each in inputs.items()}, decoder_input_ids=begun["input_ids"]).logits
    expected = plain[range(len(rows)), [length - 1 for length in replies]]
    torch.testing.assert_close(_t5.next_token(network, inputs, rows, begun), expected, atol=1e-4, rtol=1e-4)
