"""A base model, held in memory once however many adapters sit on it."""

import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.pytorch_utils import Conv1D

from .._util.errors import InputError, unknown
from .._util.progress import notice, progress
from ..models._internal import hub
from . import _deberta
from ._adapter import Adapter
from ._tokens import Pair, Reading, tokens_of

_LOADED: "weakref.WeakValueDictionary[tuple[object, ...], Base]" = weakref.WeakValueDictionary()


def shared(name: str, revision: str, flag: tuple[str, ...]) -> "Base":
    base = _LOADED.get((name, revision, flag))
    if base is None:
        base = _LOADED[name, revision, flag] = Base(name, revision, flag=flag)
    return base


def labels_of(name: str, revision: str) -> dict[str, int]:
    return {label.lower(): int(index) for index, label in hub.load(AutoConfig, name, revision).id2label.items()}


def classes(name: str, revision: str, flag: Sequence[str]) -> list[int]:
    """The outputs of a classifier that these labels name."""
    labels = labels_of(name, revision)
    for label in flag or [""]:
        if str(label).lower() not in labels:
            raise unknown(f"label of {name}", label, labels)
    if len(set(flag)) == len(labels) > 1:
        raise InputError(f"These are all the labels of {name}, so every text would be flagged. Leave one out.")
    return sorted({labels[str(label).lower()] for label in flag})


def _near_positions_only(fixed: int | None, attention: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """DeBERTa attends to 512 relative positions however short the text is. The far ones are never read."""
    table = options.get("rel_embeddings")
    if table is not None:
        middle = len(table) // 2
        span = attention.pos_ebd_size = min(fixed or args[0].shape[1], middle)
        options["rel_embeddings"] = table[middle - span : middle + span]
    return args, options


class Base:
    def __init__(self, name: str, revision: str, longest: int | None = None, flag: Sequence[str] = ()) -> None:
        """`longest` is for an export, in which nothing can depend on the length of the text.

        `flag` names labels of the model's own head. Without it, a head that knows no contradiction has two classes.
        """
        config = hub.load(AutoConfig, name, revision)
        labels = labels_of(name, revision)
        if not flag and "contradiction" not in labels:
            config.num_labels = 2
        self._flagged = classes(name, revision, flag) if flag else [labels.get("contradiction", 1)]
        self._apart = bool(flag) and (config.num_labels == 1 or config.problem_type == "multi_label_classification")
        self.tokens = tokens_of(name, revision)
        config.pad_token_id = self.tokens.tokenizer.pad_token_id  # a causal model finds its last token by it
        config.use_cache = False
        with torch.random.fork_rng():
            torch.manual_seed(0)  # whatever the checkpoint lacks is the same in every process
            # Half precision would move scores across the threshold from one batch to the next.
            options = {"config": config, "dtype": torch.float32, "ignore_mismatched_sizes": True}
            kind = AutoModelForSequenceClassification
            self.network, found = hub.load(kind, name, revision, output_loading_info=True, **options)
        self._new = {key.rpartition(".")[0] for key in found["missing_keys"]}
        self.lost_labels = list(labels) if found["mismatched_keys"] else []
        """Those of a head that had to give way to a new one."""
        self._random_head = bool(self._new or self.lost_labels)
        if flag and self._random_head:
            raise InputError(f"{name} is no text classifier: it has no trained head. Train a sentry on it instead.")
        self.network.to(hub.device()).eval()
        if _deberta.fits(config) and hub.device() == "cpu" and not longest:
            encoder = self.network.base_model.encoder
            encoder.forward = partial(_deberta.encode, encoder)
        else:
            for part in self.network.modules():
                if hasattr(part, "pos_ebd_size"):
                    part.register_forward_pre_hook(partial(_near_positions_only, longest), with_kwargs=True)
        self.parameters = self.network.num_parameters()
        self._adapters: set[str] = set()
        self._active = ""
        self._lock = threading.Lock()

    def lora(self, rank: int) -> LoraConfig:
        """An adapter on every linear layer. The head, and whatever else the checkpoint lacks, is trained whole."""
        network = self.network
        whole = [
            name
            for name, part in network.named_children()
            if part is not network.base_model and any(True for _ in part.parameters())
        ]
        whole += sorted(name for name in self._new if name.split(".")[0] not in whole)
        layers = {
            name: part
            for name, part in network.named_modules()
            if isinstance(part, torch.nn.Linear | Conv1D) and name.split(".")[0] not in whole and name not in whole
        }
        return LoraConfig(
            task_type="SEQ_CLS",
            r=rank,
            lora_alpha=2 * rank,
            target_modules=set(layers),
            modules_to_save=whole,
            fan_in_fan_out=any(isinstance(part, Conv1D) for part in layers.values()),
        )

    def margins(self, network: Any, rows: Sequence[dict[str, list[int]]]) -> torch.Tensor:
        inputs = self.tokens.pad(rows).to(next(network.parameters()).device)
        return self.margin(network(**inputs).logits.float())

    def margin(self, logits: torch.Tensor) -> torch.Tensor:
        """The log-odds of the classes to flag against all others."""
        if self._apart:  # each label has a yes or no of its own
            return logits[:, self._flagged].amax(1)
        others = [index for index in range(logits.shape[1]) if index not in self._flagged]
        return logits[:, self._flagged].logsumexp(1) - logits[:, others].logsumexp(1)

    def score(self, adapter: Adapter | None, pairs: Sequence[Pair]) -> Iterator[dict[Pair, Reading]]:
        """Yields each batch's readings."""
        if self._random_head and not adapter:
            self._random_head = False  # it is said once
            notice(
                "This base has a new, random head, so its scores mean nothing until a sentry is trained on it. "
                "`Sentry.from_classifier` uses a classifier's own head."
            )
        rows = self.tokens.encode(pairs)
        lengths = [len(row["input_ids"]) for row in rows]
        with progress(None, "sentry", len(rows)) as bar:
            for batch in hub.batches(lengths):
                with self._lock:
                    if adapter and adapter.id != self._active:  # choosing takes longer than reading a short text
                        self._select(adapter)
                    bare = self.network.disable_adapter() if self._adapters and not adapter else nullcontext()
                    began = time.perf_counter()
                    with bare, torch.no_grad():
                        # In float32 a confident score rounds to 1, and could tie with the threshold.
                        scores = self.margins(self.network, [rows[i] for i in batch]).cpu().double().sigmoid()
                if scores.isnan().any():
                    text = pairs[batch[int(scores.isnan().int().argmax())]][1]
                    raise InputError(f"The sentry's score is NaN for {text[:60]!r}. Train it again.")
                pace = (time.perf_counter() - began) / sum(lengths[i] for i in batch)
                bar.update(len(batch))
                yield {
                    pairs[i]: (score, lengths[i], pace * lengths[i])
                    for i, score in zip(batch, scores.tolist(), strict=True)
                }

    def merged(self, adapter: Adapter | None) -> Any:
        """The network with the adapter added into its weights. It is no longer the base after that."""
        if adapter:
            self._select(adapter)
        return self.network.merge_and_unload() if adapter else self.network

    def _select(self, adapter: Adapter) -> None:
        if adapter.id not in self._adapters:
            config = LoraConfig.from_peft_type(**adapter.config)
            config.base_model_name_or_path = self.network.name_or_path
            if self._adapters:
                self.network.add_adapter(adapter.id, config)
            else:
                self.network = get_peft_model(self.network, config, adapter_name=adapter.id)
            set_peft_model_state_dict(self.network, adapter.tensors(), adapter_name=adapter.id)
            self._adapters.add(adapter.id)
        self.network.set_adapter(adapter.id)
        self.network.eval()
        self._active = adapter.id
