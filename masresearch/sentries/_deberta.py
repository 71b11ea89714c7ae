"""DeBERTa-v3's encoder, for a classifier on a CPU. It gives what transformers' gives, with less work.

It skips padding, the relative positions that a short text never reads, and in the last layer every token but the
first, which is all that the head reads. The weights stay in transformers' modules, so peft works on them as usual.
"""

from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch.nn.functional import scaled_dot_product_attention
from transformers.modeling_outputs import BaseModelOutput


def fits(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and sorted(config.pos_att_type or ()) == ["c2p", "p2c"]
        and not getattr(config, "conv_kernel_size", 0)
    )


def encode(encoder: Any, embedded: torch.Tensor, mask: torch.Tensor, **_: Any) -> BaseModelOutput:
    """In place of the encoder's `forward`. Texts are padded on the right, and there is no dropout."""
    texts, length = mask.shape
    real = mask.flatten().nonzero()[:, 0]
    places = mask.flatten().cumsum(0) - 1  # where each place of the padded batch is, among the real tokens
    padding = torch.where(mask.bool(), 0.0, -torch.inf)[:, None, :]
    table = encoder.get_rel_embedding()
    middle = len(table) // 2
    span = min(length, middle)
    positions = table[middle - span : middle + span]
    distances = encoder.get_rel_pos(embedded)[0]
    to_position, from_position = ((span + sign * distances).clamp(0, 2 * span - 1) for sign in (1, -1))

    states = embedded.flatten(0, 1).index_select(0, real)
    for layer in encoder.layer:
        attention = layer.attention.self
        last = layer is encoder.layer[-1]
        heads = attention.num_attention_heads
        asking = states[places[::length]] if last else states
        query = _linear(attention.query_proj, asking)
        query = _by_head(query if last else query.index_select(0, places), heads)
        key, value = (
            _by_head(_linear(part, states).index_select(0, places), heads)
            for part in (attention.key_proj, attention.value_proj)
        )
        # Beside content with content, DeBERTa scores each token's content with the other's position, both ways.
        forward = _relative(query, _by_head(_linear(attention.key_proj, positions), heads), to_position, texts)
        back = _relative(key, _by_head(_linear(attention.query_proj, positions), heads), from_position, texts)
        scale = (3 * key.shape[-1]) ** -0.5
        bias = torch.add(padding.to(forward.dtype), forward + back.mT[:, :, : forward.shape[2]], alpha=scale)
        query, key, value = (each.unflatten(1, (texts, -1)) for each in (query, key, value))
        mixed = scaled_dot_product_attention(query, key, value, bias, scale=scale)
        mixed = mixed.permute(1, 2, 0, 3).flatten(2).flatten(0, 1)
        mixed = _linear(layer.attention.output.dense, mixed if last else mixed.index_select(0, real))
        states = layer.attention.output.LayerNorm(mixed + asking)
        wide = layer.intermediate.intermediate_act_fn(_linear(layer.intermediate.dense, states))
        states = layer.output.LayerNorm(_linear(layer.output.dense, wide) + states)
    first: Any = states[:, None]
    return BaseModelOutput(last_hidden_state=first, hidden_states=(first,))


def _by_head(rows: torch.Tensor, heads: int) -> torch.Tensor:
    return rows.unflatten(1, (heads, -1)).transpose(0, 1)


def _relative(tokens: torch.Tensor, positions: torch.Tensor, index: torch.Tensor, texts: int) -> torch.Tensor:
    """By head and text, each token's product with the position at which every other token stands from it."""
    products = (tokens @ positions.mT).unflatten(1, (texts, -1))
    return products.gather(-1, index[: products.shape[2]].expand(*products.shape[:3], -1))


def _linear(layer: Any, rows: torch.Tensor) -> torch.Tensor:
    """LoRA's part is added in place. peft would make three more tensors of the output's size."""
    if not isinstance(layer, LoraLayer):
        return layer(rows)
    output = layer.get_base_layer()(rows)
    for name in [] if layer.disable_adapters else layer.active_adapters:
        if name in layer.lora_A:
            up = layer.lora_B[name].weight.T.to(output.dtype)
            output.addmm_(layer.lora_A[name](rows), up, alpha=layer.scaling[name])
    return output
