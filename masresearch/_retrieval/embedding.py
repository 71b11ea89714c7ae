"""Texts as unit vectors, by a small sentence encoder."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from .._util.progress import progress
from ..models import _hub as hub

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_LOCK = threading.Lock()  # a fast tokenizer keeps its settings between calls


@cache
def _load(name: str, revision: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    network = hub.load(AutoModel, name, revision, dtype=torch.float32).to(hub.device()).eval()
    hub.multiply_with_onednn(network)
    tokenizer = hub.load(AutoTokenizer, name, revision, split_special_tokens=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
    tokenizer.model_max_length = min(getattr(network.config, "max_position_embeddings", 512) - 2, 256)
    return tokenizer, network


def embed(texts: Sequence[str], name: str, revision: str) -> np.ndarray:
    """The mean of each text's token states, of length 1."""
    import torch

    tokenizer, network = _load(name, revision)
    vectors = np.empty((len(texts), network.config.hidden_size), np.float32)
    with _LOCK, torch.no_grad(), progress(None, "indexing", len(texts)) as bar:
        for batch in hub.batches([len(text) // 4 + 2 for text in texts]):
            inputs = tokenizer([texts[i] for i in batch], padding=True, truncation=True, return_tensors="pt")
            inputs = inputs.to(network.device)
            states = network(**inputs).last_hidden_state * inputs["attention_mask"].unsqueeze(-1)
            vectors[batch] = torch.nn.functional.normalize(states.sum(1)).cpu().numpy()
            bar.update(len(batch))
    return vectors


def work(texts: Sequence[str], name: str, revision: str) -> tuple[list[int], int]:
    """The tokens that `embed` reads of each text, and the encoder's parameters."""
    tokenizer, network = _load(name, revision)
    with _LOCK:
        read = tokenizer(list(texts), truncation=True)["input_ids"]
    return [len(tokens) for tokens in read], network.num_parameters()
