"""Reading once what the prompts of a causal model have in common."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

Branch = tuple[int, ...]  # the place of a prompt in its batch, and then the tokens that follow it
_LONGEST = 4096  # tokens. A mask grows with the square.
_CACHED_TOKENS = 16_384  # over all the copies of a prompt's cache that are held at once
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


def after_prompts(network: Any, prompts: Sequence[list[int]], branches: Sequence[Branch]) -> torch.Tensor:
    """Logits for the token after each branch, for any causal model. Each prompt is read once.

    Only prompts of one length share a pass, since models with a recurrent state differ in how they take padding.
    """
    found: dict[Branch, torch.Tensor] = {}
    for length in set(map(len, prompts)):
        alike = {row: prompt for row, prompt in enumerate(prompts) if len(prompt) == length}
        start = _forward(network, list(alike.values()), 0)
        found.update(zip([(row,) for row in alike], start.logits[:, -1], strict=True))
        longer = sorted(branch for branch in branches if branch[0] in alike and len(branch) > 1)
        width = max(1, _CACHED_TOKENS // length)
        for at in range(0, len(longer), width):
            found.update(_branched(network, alike, start, longer[at : at + width]))
    return torch.stack([found[branch] for branch in branches])


def _branched(
    network: Any, prompts: dict[int, list[int]], start: Any, branches: Sequence[Branch]
) -> Iterator[tuple[Branch, torch.Tensor]]:
    """The branches grow from a copy of the prompts' cache a token at a time, as in a beam search."""
    name = _cache_name(start)
    cache: Any = copy.deepcopy(start.get(name))
    parents: list[Branch] = [(row,) for row in prompts]
    for size in range(2, max(map(len, branches)) + 1):
        begun = sorted({branch[:size] for branch in branches if len(branch) >= size})
        texts = [prompts[row] + tokens for row, *tokens in begun]
        if name:
            cache.reorder_cache(torch.tensor([parents.index(each[:-1]) for each in begun], device=network.device))
            output = _forward(network, texts, len(texts[0]) - 1, **{name: cache})
        else:
            output = _forward(network, texts, 0)
        yield from zip(begun, output.logits[:, -1], strict=True)
        parents = begun


def _forward(network: Any, texts: Sequence[list[int]], cached: int, **cache: Any) -> Any:
    ids = torch.tensor([text[cached:] for text in texts], device=network.device)
    positions = torch.arange(cached, len(texts[0]), device=network.device).expand_as(ids)
    return network(input_ids=ids, position_ids=positions, use_cache=True, logits_to_keep=1, **cache)


def _cache_name(output: Any) -> str:
    """It differs by the model, and by the version of transformers. It is empty if there is no cache that can branch."""
    return next((name for name, value in output.items() if hasattr(value, "reorder_cache")), "")


def read_once(network: Any, start: Sequence[int], rows: int) -> dict[str, Any]:
    """For `generate`, the attention cache of a batch whose rows all begin with `start`."""
    ids = torch.tensor([start], device=network.device)
    output = network.base_model(input_ids=ids, use_cache=True)
    name = _cache_name(output)
    output[name].batch_repeat_interleave(rows)
    return {name: output[name]}
