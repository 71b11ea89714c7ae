"""DeBERTa-v3's encoder, for a classifier on a CPU. It gives what transformers' gives, with less work.

It skips padding, the relative positions that a short text never reads, and in the last layer every token but the
first, if that is all that the head reads. The weights stay in transformers' modules, so peft works on them as usual.
"""

from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch.nn.functional import scaled_dot_product_attention
from transformers.modeling_outputs import BaseModelOutput


def fits(config: Any) -> bool:
    """Whether `encode` can stand in for this model's encoder."""
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and sorted(config.pos_att_type or ()) == ["c2p", "p2c"]
        and not getattr(config, "conv_kernel_size", 0)
    )


def skip_far_positions(network: Any, longest: int | None) -> None:
    """Where transformers' own encoder runs, give it only the relative positions that a text's length can reach."""

    def hook(attention: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        table = options.get("rel_embeddings")
        if table is not None:
            middle = len(table) // 2
            span = min(longest or args[0].shape[1], middle)
            attention.pos_ebd_size = span
            options["rel_embeddings"] = table[middle - span : middle + span]
        return args, options

    for module in network.modules():
        if hasattr(module, "pos_ebd_size"):
            module.register_forward_pre_hook(hook, with_kwargs=True)


def encode(encoder: Any, every_token: bool, embedded: torch.Tensor, mask: torch.Tensor, **_: Any) -> BaseModelOutput:
    """In place of the encoder's `forward`. Texts are padded on the right, and there is no dropout."""
    texts, length = mask.shape
    # `states` holds the real tokens alone. These two indices take a padded batch to that form, and back.
    unpad = mask.flatten().nonzero()[:, 0]
    pad = mask.flatten().cumsum(0) - 1
    padding = torch.where(mask.bool(), 0.0, -torch.inf)[:, None, :]

    table = encoder.get_rel_embedding()
    middle = len(table) // 2
    span = min(length, middle)
    positions = table[middle - span : middle + span]
    distances = encoder.get_rel_pos(embedded)[0]
    to_position = (span + distances).clamp(0, 2 * span - 1)
    from_position = (span - distances).clamp(0, 2 * span - 1)

    states = embedded.flatten(0, 1).index_select(0, unpad)
    for layer in encoder.layer:
        attention = layer.attention.self
        heads = attention.num_attention_heads
        last = layer is encoder.layer[-1] and not every_token
        attending = states[pad[::length]] if last else states
        query = _linear(attention.query_proj, attending)
        query = _by_head(query if last else query.index_select(0, pad), heads)
        key = _by_head(_linear(attention.key_proj, states).index_select(0, pad), heads)
        value = _by_head(_linear(attention.value_proj, states).index_select(0, pad), heads)

        # Beside content with content, DeBERTa scores each token's content with the other's position, both ways.
        position_keys = _by_head(_linear(attention.key_proj, positions), heads)
        content_to_position = _relative(query, position_keys, to_position, texts)
        position_queries = _by_head(_linear(attention.query_proj, positions), heads)
        position_to_content = _relative(key, position_queries, from_position, texts)
        relative = content_to_position + position_to_content.mT[:, :, : content_to_position.shape[2]]
        scale = (3 * key.shape[-1]) ** -0.5
        bias = torch.add(padding.to(relative.dtype), relative, alpha=scale)

        query, key, value = [tensor.unflatten(1, (texts, -1)) for tensor in (query, key, value)]
        mixed = scaled_dot_product_attention(query, key, value, bias, scale=scale)
        mixed = mixed.permute(1, 2, 0, 3).flatten(2).flatten(0, 1)
        mixed = _linear(layer.attention.output.dense, mixed if last else mixed.index_select(0, unpad))
        states = layer.attention.output.LayerNorm(mixed + attending)
        wide = layer.intermediate.intermediate_act_fn(_linear(layer.intermediate.dense, states))
        states = layer.output.LayerNorm(_linear(layer.output.dense, wide) + states)
    by_text: Any = (states.index_select(0, pad) if every_token else states).unflatten(0, (texts, -1))
    return BaseModelOutput(last_hidden_state=by_text, hidden_states=(by_text,))


def _by_head(rows: torch.Tensor, heads: int) -> torch.Tensor:
    return rows.unflatten(1, (heads, -1)).transpose(0, 1)


def _relative(tokens: torch.Tensor, positions: torch.Tensor, index: torch.Tensor, texts: int) -> torch.Tensor:
    """By head and text, each token's product with the embedding of its distance from every other token."""
    products = (tokens @ positions.mT).unflatten(1, (texts, -1))
    return products.gather(-1, index[: products.shape[2]].expand(*products.shape[:3], -1))


def _linear(layer: Any, rows: torch.Tensor) -> torch.Tensor:
    """LoRA's part is added in place. peft would make three more tensors of the output's size."""
    if not isinstance(layer, LoraLayer):
        return layer(rows)
    output = layer.get_base_layer()(rows)
    if layer.disable_adapters:
        return output
    for name in layer.active_adapters:
        if name in layer.lora_A:
            up = layer.lora_B[name].weight.T.to(output.dtype)
            output.addmm_(layer.lora_A[name](rows), up, alpha=layer.scaling[name])
    return output
