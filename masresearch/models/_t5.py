"""T5's next token after a very short reply, on a CPU. It gives what transformers gives, with less work.

The encoder skips padding. The decoder reads so few tokens that it is cheaper to project their queries onto the
encoder's states than to project every one of those states into a key and a value.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention


def applies(network: Any) -> bool:
    return network.config.model_type == "t5" and network.device.type == "cpu"


def next_token(network: Any, prompts: Mapping[str, torch.Tensor], rows: list[int], begun: Any) -> torch.Tensor:
    """The logits that follow each `begun` reply, to the prompt that `rows` names. Both are padded on the right."""
    real = prompts["attention_mask"].bool()
    padding = torch.where(real, 0.0, -torch.inf).to(network.dtype)
    encoded = _encode(network.encoder, prompts["input_ids"], real, padding)[rows]
    padding = padding[rows]
    decoder = network.decoder
    length = begun["input_ids"].shape[1]
    states = decoder.embed_tokens(begun["input_ids"])
    bias = _positions(decoder, length) + torch.full((length, length), -torch.inf, dtype=network.dtype).triu(1)
    for own, across, feed in (block.layer for block in decoder.block):
        attention = own.SelfAttention
        normed = own.layer_norm(states)
        states = states + attention.o(_attend(attention, [part(normed) for part in _parts(attention)], bias))
        states = feed(states + _read(across.EncDecAttention, across.layer_norm(states), encoded, padding))
    last = decoder.final_layer_norm(states[range(len(rows)), begun["attention_mask"].sum(1) - 1])
    return network.lm_head(last * network.model_dim**-0.5 if network.config.scale_decoder_outputs else last)


def _encode(encoder: Any, ids: torch.Tensor, real: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
    places = (real.flatten().cumsum(0) - 1).view_as(real)  # where each place of the batch is, among the real tokens
    bias = _positions(encoder, ids.shape[1]) + padding[:, None, None]
    states = encoder.embed_tokens(ids[real])
    for own, feed in (block.layer for block in encoder.block):
        attention = own.SelfAttention
        normed = own.layer_norm(states)
        mixed = _attend(attention, [part(normed)[places] for part in _parts(attention)], bias)
        states = feed(states + attention.o(mixed[real]))
    return encoder.final_layer_norm(states)[places]


def _positions(stack: Any, length: int) -> torch.Tensor:
    return stack.block[0].layer[0].SelfAttention.compute_bias(length, length).contiguous()


def _parts(attention: Any) -> tuple[Any, Any, Any]:
    return attention.q, attention.k, attention.v


def _attend(attention: Any, projected: list[torch.Tensor], bias: torch.Tensor) -> torch.Tensor:
    """`projected` holds the queries, the keys and the values."""
    by_head = [each.unflatten(-1, (attention.n_heads, -1)).transpose(1, 2) for each in projected]
    query, key, value = by_head
    return scaled_dot_product_attention(query, key, value, bias, scale=1.0).transpose(1, 2).flatten(2)


def _read(attention: Any, states: torch.Tensor, encoded: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
    """Cross-attention. The axes are reply, token, head, a head's width, the model's width, and the prompt's token."""
    keys = attention.k.weight.unflatten(0, (attention.n_heads, -1))
    values = attention.v.weight.unflatten(0, (attention.n_heads, -1))
    queries = torch.einsum("rthw,hwm->rthm", attention.q(states).unflatten(-1, keys.shape[:2]), keys)
    shares = (torch.einsum("rthm,rpm->rthp", queries, encoded) + padding[:, None, None]).softmax(-1)
    mixed = torch.einsum("rthp,rpm->rthm", shares, encoded)
    return attention.o(torch.einsum("rthm,hwm->rthw", mixed, values).flatten(2))
