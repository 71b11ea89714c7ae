"""The LoRA training loop, on one process or under `accelerate launch`, and its checkpoint."""

import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from .._util.errors import InputError
from .._util.files import write
from .._util.progress import notice, progress
from .._util.seeds import digest, rng
from ..models import _hub as hub
from ._base import Adapter, Base
from ._recipe import Recipe
from ._tokens import Pair, Run

_CHECKPOINT_SECONDS = 15
_CHECKPOINT_FORMAT = "1"
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")
_WINDOWS_AT_ONCE = 16


class Example(NamedTuple):
    windows: list[Pair]
    label: int
    pair: str
    """A true statement and its false twin share this, and are put in one step."""
    span: Run = (0, 0)
    """For a model that labels tokens, those to flag in the one window."""


class Fitted(NamedTuple):
    adapter: Adapter
    losses: list[float]
    margins: list[float]
    """The log-odds that rows to flag got in the last fifth of the steps."""


def fit(
    recipe: Recipe, revision: str, examples: list[Example], start: Adapter | None, checkpoint_path: Path | None
) -> Fitted:
    """Train an adapter by binary cross-entropy on the log-odds of the class to flag."""
    import torch
    from accelerate import Accelerator
    from accelerate.utils import set_seed
    from peft import get_peft_model, set_peft_model_state_dict

    from . import _tags as tags

    # Without `cpu`, each of several processes on a CPU takes itself for the only one.
    accelerator = Accelerator(mixed_precision="no", cpu=hub.device() == "cpu")
    bfloat16 = hub.precision() == "bfloat16"
    # Not the shared base, which other sentries may be using.
    base = Base(recipe.base, revision, tags=recipe.tags, layers=recipe.layers)
    if base.lost_labels and accelerator.is_main_process:
        notice(
            f"{recipe.base} has a head for the labels {', '.join(base.lost_labels)}. Its other weights are kept, and "
            "the head is new. `Sentry.from_classifier` uses that head as it is."
        )
    set_seed(recipe.seed)
    config = base.lora(recipe.rank)
    model = get_peft_model(base.network, config)
    if start:
        set_peft_model_state_dict(model, start.tensors())
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trainable, recipe.learning_rate)

    encoded = [base.tokens.encode(example.windows) for example in examples]
    lengths = [len(windows[0]["input_ids"]) for windows in encoded]
    steps = _steps(examples, lengths, recipe, accelerator.num_processes)

    # The rate to certify is no part of the training, so it may be changed without starting over.
    names = {"base", "layers", "epochs", "batch_size", "learning_rate", "rank", "seed"}
    settings = recipe.model_dump(include=names, exclude_none=True)
    stamped = examples if recipe.tags else [example[:3] for example in examples]
    stamp = digest(settings, revision, stamped, start.id if start else None, accelerator.num_processes)
    checkpoint = Checkpoint(checkpoint_path, stamp, optimizer)
    losses, margins = checkpoint.restore(len(steps))
    model, prepared_optimizer = accelerator.prepare(model, optimizer)
    model.eval()  # no dropout: it is slow on a CPU, and without it a resumed run ends where an unbroken one does

    def margins_of(network: Any, rows: list[dict[str, Any]]) -> Any:
        # Accelerate's own mixed precision is fixed for the life of a process, and our dtype can change.
        with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=bfloat16), hub.attention():
            return base.margins(network, rows)

    def highest_window(windows: list[dict[str, Any]]) -> dict[str, Any]:
        """A long row is judged by its highest window, so that is the one to learn from."""
        if len(windows) == 1:
            return windows[0]
        unwrapped = accelerator.unwrap_model(model)  # the wrapped model would wait for the other processes
        batches = [windows[at : at + _WINDOWS_AT_ONCE] for at in range(0, len(windows), _WINDOWS_AT_ONCE)]
        with torch.no_grad():
            scores = torch.cat([margins_of(unwrapped, batch) for batch in batches])
        return windows[int(scores.argmax())]

    remaining = steps[len(losses) :]
    saved_at = time.monotonic()
    for step in progress(remaining, "training") if accelerator.is_main_process else remaining:
        own_rows = step[accelerator.process_index :: accelerator.num_processes]
        log_odds = margins_of(model, [highest_window(encoded[row]) for row in own_rows])
        labels = torch.tensor([float(examples[row].label) for row in own_rows], device=log_odds.device)
        token_loss: Any = 0.0
        if recipe.tags:
            places = [base.tokens.places(examples[row].windows[0]) for row in own_rows]
            token_loss = tags.loss(log_odds, places, [examples[row].span for row in own_rows])
            log_odds = torch.stack(list(map(tags.highest, log_odds, places)))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, labels) + token_loss
        losses.append(round(accelerator.reduce(loss.detach(), "mean").item(), 5))
        done = len(losses)
        if not math.isfinite(losses[-1]):
            raise InputError(f"The loss is NaN or infinite at step {done}. Lower the learning_rate.")
        if done > 0.8 * len(steps):
            margins += [round(margin, 3) for margin in log_odds[labels == 1].tolist()]

        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * _schedule(done, len(steps))
        prepared_optimizer.step()
        prepared_optimizer.zero_grad()

        due = time.monotonic() - saved_at > _CHECKPOINT_SECONDS or done == len(steps)
        if due and accelerator.is_main_process:
            checkpoint.save(losses, margins)
            saved_at = time.monotonic()
    return Fitted(_adapter_of(accelerator.unwrap_model(model), config, recipe.base), losses, margins)


def _adapter_of(model: Any, config: Any, base: str) -> Adapter:
    from peft import get_peft_model_state_dict
    from safetensors.torch import save

    tensors = get_peft_model_state_dict(model, save_embedding_layers=False)
    weights = save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    settings = config.to_dict() | {"inference_mode": True, "base_model_name_or_path": base}
    as_stored = json.loads(json.dumps(settings, default=sorted))  # sets become sorted lists
    return Adapter(as_stored, weights)


def _schedule(step: int, steps: int) -> float:
    """The share of the peak learning rate: up for a tenth of the steps, then down."""
    warm_up = steps // 10 + 1
    return min(step / warm_up, (steps - step + 1) / (steps - warm_up + 1))


def _steps(examples: list[Example], lengths: list[int], recipe: Recipe, processes: int) -> list[list[int]]:
    """The rows of each step: of similar length to save padding, and at least one for each process."""
    size = max(recipe.batch_size, processes)
    pair_lengths = {example.pair: length for example, length in zip(examples, lengths, strict=True)}
    steps = []
    for epoch in range(recipe.epochs):
        draw = rng("batches", recipe.seed, epoch)
        jittered = {pair: length * draw.uniform(0.8, 1.2) for pair, length in pair_lengths.items()}
        order = sorted(range(len(examples)), key=lambda row: jittered[examples[row].pair])
        batches = [order[at : at + size] for at in range(0, len(order), size)]
        draw.shuffle(batches)
        for batch in batches:
            steps.append(batch if len(batch) >= processes else (batch * processes)[:processes])
    return steps


class Checkpoint:
    """The state of an unfinished training, as one safetensors file.

    `stamp` is a hash of the rows and settings. A file with another stamp is not resumed.
    """

    def __init__(self, path: Path | None, stamp: str, optimizer: Any) -> None:
        self._path = path
        self._stamp = stamp
        self._optimizer = optimizer
        self._weights = optimizer.param_groups[0]["params"]

    def save(self, losses: list[float], margins: list[float]) -> None:
        from safetensors.torch import save

        if not self._path:
            return
        tensors = {}
        for index, weight in enumerate(self._weights):
            tensors[str(index)] = weight.detach().cpu().contiguous()
            for name, tensor in self._optimizer.state[weight].items():
                tensors[f"{index}.{name}"] = tensor.cpu().contiguous()
        metadata = {"format": _CHECKPOINT_FORMAT, "stamp": self._stamp, "progress": json.dumps([losses, margins])}
        write(self._path, save(tensors, metadata))

    def restore(self, steps: int) -> tuple[list[float], list[float]]:
        """Restore the weights and the optimizer, and return the losses and margins so far."""
        from safetensors import SafetensorError, safe_open

        if not self._path or not self._path.exists():
            return [], []
        try:
            with safe_open(self._path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError):
            metadata = {}
        if metadata.get("format") != _CHECKPOINT_FORMAT or metadata.get("stamp") != self._stamp:
            notice(f"{self._path.name} is damaged, or from other rows or settings. Training starts over.")
            return [], []
        state = {}
        for index, weight in enumerate(self._weights):
            weight.data.copy_(tensors[str(index)])
            if f"{index}.step" in tensors:  # a weight that has had no gradient has no state
                state[index] = {name: tensors[f"{index}.{name}"] for name in _ADAM_STATE}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        losses, margins = json.loads(metadata["progress"])
        notice(f"Resuming from step {len(losses)} of {steps}.")
        return losses, margins
