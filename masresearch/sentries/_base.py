"""A base model and its LoRA adapters. The base is held in memory once, however many adapters sit on it.

torch is imported only when a model is loaded, so that opening a sentry and reading cached scores are quick.
"""

import hashlib
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from .._util.errors import InputError, unknown
from .._util.progress import notice, progress
from ..models import _hub as hub
from ._tokens import Pair, Reading, Run, tokens_of

if TYPE_CHECKING:
    import torch
    from peft import LoraConfig

# Other keys of a stranger's adapter_config.json could have peft import a module.
_LORA_KEYS = ("task_type", "r", "lora_alpha", "target_modules", "modules_to_save", "fan_in_fan_out", "inference_mode")
_LOADED: "weakref.WeakValueDictionary[tuple[object, ...], Base]" = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Adapter:
    """A LoRA adapter with its head, as the content of the two files that peft reads."""

    config: dict[str, Any]
    weights: bytes = field(repr=False)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()[:16]

    def tensors(self) -> dict[str, Any]:
        from safetensors.torch import load

        return load(self.weights)


def shared_base(name: str, revision: str, flag: tuple[str, ...], tags: bool, layers: int | None) -> "Base":
    base = _LOADED.get((name, revision, flag, tags, layers))
    if base is None:
        base = Base(name, revision, flag=flag, tags=tags, layers=layers)
        _LOADED[name, revision, flag, tags, layers] = base
    return base


def labels_of(name: str, revision: str) -> dict[str, int]:
    """The output that each label of a model's head has. The labels are in lower case."""
    from transformers import AutoConfig

    config = hub.load(AutoConfig, name, revision)
    return {label.lower(): int(index) for index, label in config.id2label.items()}


def flagged_classes(name: str, revision: str, flag: Sequence[str]) -> list[int]:
    """The outputs of a classifier that these labels name."""
    labels = labels_of(name, revision)
    for label in flag or [""]:
        if str(label).lower() not in labels:
            raise unknown(f"label of {name}", label, labels)
    if len(set(flag)) == len(labels) > 1:
        raise InputError(f"These are all the labels of {name}, so every text would be flagged. Leave one out.")
    return sorted({labels[str(label).lower()] for label in flag})


class Base:
    """A classifier of texts or of tokens, loaded.

    Args:
        name: A name on the hub, or a folder.
        revision: Its exact revision.
        longest: The most tokens that it will read. An export needs this, as its graph cannot depend on the length.
        flag: The labels of the model's own head to flag. Without them, an entailment head flags a contradiction, and
            any other head gets two classes.
        tags: Whether it labels each token, with a new head.
        layers: How many of its layers to keep, from the first.

    Attributes:
        lost_labels: The labels of a head that had to give way to a new one.
    """

    def __init__(
        self,
        name: str,
        revision: str,
        longest: int | None = None,
        flag: Sequence[str] = (),
        tags: bool = False,
        layers: int | None = None,
    ) -> None:
        import torch
        from transformers import AutoConfig

        from . import _deberta, _heads

        config = hub.load(AutoConfig, name, revision)
        if layers:
            _heads.cut(config, name, layers)
        labels = {} if tags else labels_of(name, revision)
        self.tags = tags
        if not flag and "contradiction" not in labels:
            config.num_labels = 2
        self._flagged = flagged_classes(name, revision, flag) if flag else [labels.get("contradiction", 1)]
        multi_label = config.num_labels == 1 or config.problem_type == "multi_label_classification"
        self._multi_label = bool(flag) and multi_label
        self.tokens = tokens_of(name, revision)
        config.pad_token_id = self.tokens.tokenizer.pad_token_id  # a causal model finds its last token by it
        config.use_cache = False

        # It computes in float32, as half precision would move scores across the threshold from batch to batch.
        with torch.random.fork_rng():
            torch.manual_seed(0)  # whatever the checkpoint lacks is the same in every process
            self.network, loading = hub.load(
                _heads.with_head(config, tags),
                name,
                revision,
                config=config,
                dtype="auto" if layers else torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        if layers:
            _heads.widen(self.network)
        # A head and its pooler may be new, as training makes them.
        body = f"{self.network.base_model_prefix}."
        random = [*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])]
        hub.refuse_missing(name, [key for key in random if key.startswith(body) and "pooler" not in key])
        is_classifier = any("Classification" in kind for kind in config.architectures or ())
        self._name = name
        self._lost_head = loading["missing_keys"] if is_classifier else ()
        self._new_modules = {key.rpartition(".")[0] for key in loading["missing_keys"]}
        self.lost_labels = list(labels) if loading["mismatched_keys"] else []
        self._warn_of_random_head = bool(self._new_modules or self.lost_labels)
        if flag and self._warn_of_random_head:
            raise InputError(f"{name} is no text classifier: it has no trained head. Train a sentry on it instead.")

        if layers and "score" in self._new_modules:
            torch.nn.init.zeros_(self.network.score.weight)  # the states are large, so a random head would start sure
        self.network.to(hub.device()).eval()
        if _deberta.fits(config) and hub.device() == "cpu" and not longest:
            encoder = self.network.base_model.encoder
            encoder.forward = partial(_deberta.encode, encoder, tags)
        else:
            _deberta.skip_far_positions(self.network, longest)
        if not longest:
            hub.multiply_with_onednn(self.network)
        self.parameters = self.network.num_parameters()
        self._adapters: set[str] = set()
        self._active = ""
        self._lock = threading.Lock()

    def lora(self, rank: int) -> "LoraConfig":
        """An adapter on every linear layer. The head, and whatever else the checkpoint lacks, is trained whole."""
        import torch
        from peft import LoraConfig
        from transformers.pytorch_utils import Conv1D

        whole = []
        for name, module in self.network.named_children():
            if module is not self.network.base_model and list(module.parameters()):
                whole.append(name)
        whole += sorted(name for name in self._new_modules if name.split(".")[0] not in whole)
        layers = {}
        for name, module in self.network.named_modules():
            trained_whole = name in whole or name.split(".")[0] in whole
            if isinstance(module, torch.nn.Linear | Conv1D) and not trained_whole:
                layers[name] = module
        return LoraConfig(
            task_type="TOKEN_CLS" if self.tags else "SEQ_CLS",
            r=rank,
            lora_alpha=2 * rank,
            target_modules=set(layers),
            modules_to_save=whole,
            fan_in_fan_out=any(isinstance(module, Conv1D) for module in layers.values()),
        )

    def margins(self, network: Any, rows: Sequence[dict[str, list[int]]]) -> "torch.Tensor":
        """One for each row, or with `tags` one for each of its tokens."""
        inputs = self.tokens.pad(rows).to(next(network.parameters()).device)
        return self.margin(network(**inputs).logits.float())

    def margin(self, logits: "torch.Tensor") -> "torch.Tensor":
        """The log-odds of the classes to flag against all others."""
        if self._multi_label:  # each label has log-odds of its own
            return logits[..., self._flagged].amax(-1)
        others = [index for index in range(logits.shape[-1]) if index not in self._flagged]
        return logits[..., self._flagged].logsumexp(-1) - logits[..., others].logsumexp(-1)

    def score(self, adapter: Adapter | None, pairs: Sequence[Pair]) -> Iterator[dict[Pair, Reading]]:
        """Yields each batch's readings."""
        import torch

        from . import _tags as tags

        if not adapter:
            hub.refuse_missing(self._name, self._lost_head)
        if self._warn_of_random_head and not adapter:
            self._warn_of_random_head = False
            notice(
                "This base has a new, random head, so its scores mean nothing until a sentry is trained on it. "
                "`Sentry.from_classifier` uses a classifier's own head."
            )
        rows = self.tokens.encode(pairs)
        lengths = [len(row["input_ids"]) for row in rows]
        with progress(None, "sentry", len(rows)) as bar:
            for batch in hub.batches(lengths):
                with self._lock:
                    if adapter and adapter.id != self._active:  # selecting takes longer than reading a short text
                        self._select(adapter)
                    without_adapters = self._adapters and not adapter
                    began = time.perf_counter()
                    with self.network.disable_adapter() if without_adapters else nullcontext(), torch.no_grad():
                        margins = self.margins(self.network, [rows[i] for i in batch])
                runs: list[tuple[Run, ...]] = [()] * len(batch)
                if self.tags:
                    places = [self.tokens.places(pairs[i]) for i in batch]
                    runs = list(map(tags.runs, margins, places))
                    margins = torch.stack(list(map(tags.highest, margins, places)))
                # In float32 a confident score would round to 1, and could tie with the threshold.
                scores = margins.cpu().double().sigmoid()
                if scores.isnan().any():
                    _, text = pairs[batch[int(scores.isnan().int().argmax())]]
                    raise InputError(f"The sentry's score is NaN for {text[:60]!r}. Train it again.")
                seconds_per_token = (time.perf_counter() - began) / sum(lengths[i] for i in batch)
                bar.update(len(batch))
                yield {
                    pairs[i]: Reading(score, lengths[i], seconds_per_token * lengths[i], its_runs)
                    for i, score, its_runs in zip(batch, scores.tolist(), runs, strict=True)
                }

    def merged(self, adapter: Adapter | None) -> Any:
        """The network with the adapter added into its weights. It is no longer the base after that."""
        if not adapter:
            return self.network
        self._select(adapter)
        return self.network.merge_and_unload()

    def _select(self, adapter: Adapter) -> None:
        from peft import LoraConfig, get_peft_model, set_peft_model_state_dict

        if adapter.id not in self._adapters:
            config = LoraConfig(**{key: adapter.config[key] for key in _LORA_KEYS if key in adapter.config})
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
