"""Reading once what the prompts of a causal model have in common."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

_LONGEST = 4096  # tokens. A mask grows with the square.
_PLAIN_LAYERS = {"full_attention", "sliding_attention", "attention"}


def reach(network: Any) -> int:
    """The longest text whose start can be shared, or 0 if the model cannot share any.

    Sharing needs a model that takes our attention mask and our positions, and whose tokens meet only in attention.
    That rules out ALiBi, a recurrent state and a convolution. Our mask has no sliding window, so a text
    must fit in one.
    """
    config = network.config
    takes_mask = network.is_backend_compatible()
    takes_positions = "position_ids" in inspect.signature(network.forward).parameters
    layers = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None) or ()
    only_attention = _PLAIN_LAYERS.issuperset(layers)
    only_text = not config.is_encoder_decoder and config.get_text_config() is config
    if not (takes_mask and takes_positions and only_attention and only_text):
        return 0
    return min(_LONGEST, getattr(config, "sliding_window", None) or _LONGEST)


def shared_length(texts: Sequence[Sequence[int]]) -> int:
    differ = (at for at, tokens in enumerate(zip(*texts, strict=False)) if len(set(tokens)) > 1)
    return next(differ, min(map(len, texts)))


def batches(prompts: Sequence[list[int]], extra: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Indices in groups that begin alike, each with about so many tokens to read. `extra` follow each prompt."""
    batch: list[int] = []
    size = 0
    for index in sorted(range(len(prompts)), key=prompts.__getitem__):
        whole = len(prompts[index]) + extra[index]
        shared = shared_length([prompts[batch[-1]], prompts[index]]) if batch else 0
        if batch and size + whole - shared > max(tokens, 2 * shared):
            yield batch
            batch = []
            size = 0
            shared = 0
        batch.append(index)
        size += whole - shared
    if batch:
        yield batch


def next_token(network: Any, texts: Sequence[Sequence[int]]) -> torch.Tensor:
    """Logits for the token after each text. The texts go in as one tree, in which a token sees only its ancestors."""
    nodes: dict[tuple[int, int], int] = {}  # by parent and token
    last = []
    for text in texts:
        node = -1
        for token in text:
            node = nodes.setdefault((node, token), len(nodes))
        last.append(node)
    sees = np.eye(len(nodes), dtype=bool)
    for (parent, _), node in nodes.items():
        if parent >= 0:
            sees[node] |= sees[parent]
    seen = torch.from_numpy(sees).to(network.device)
    mask = torch.zeros_like(seen, dtype=network.dtype).masked_fill_(~seen, torch.finfo(network.dtype).min)
    return network(
        input_ids=torch.tensor([[token for _, token in nodes]], device=network.device),
        attention_mask=mask[None, None],
        position_ids=seen.sum(-1)[None] - 1,
        logits_to_keep=torch.tensor(last, device=network.device),
        use_cache=False,
    ).logits[0]


def read_once(network: Any, start: Sequence[int], rows: int) -> dict[str, Any]:
    """For `generate`, the attention cache of a batch whose rows all begin with `start`."""
    ids = torch.tensor([start], device=network.device)
    output = network.base_model(input_ids=ids, use_cache=True)
    name = "cache" if "cache" in output else "past_key_values"  # by the version of transformers
    output[name].batch_repeat_interleave(rows)
    return {name: output[name]}
