"""The LoRA training loop, on one process or under `accelerate launch`."""

import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from .._util.errors import InputError
from .._util.progress import notice, progress
from .._util.seeds import digest, rng
from ..models._internal import hub
from ._adapter import Adapter
from ._recipe import Recipe
from ._tokens import Pair

_SECONDS = 15  # between checkpoints


class Example(NamedTuple):
    windows: list[Pair]
    label: int
    pair: str
    """Twins share it, and a step."""


class Fitted(NamedTuple):
    adapter: Adapter
    losses: list[float]
    margins: list[float]
    """The log-odds that rows to flag got in the last fifth of the steps."""


def fit(
    recipe: Recipe, revision: str, examples: list[Example], start: Adapter | None, checkpoint: Path | None
) -> Fitted:
    import torch
    from accelerate import Accelerator
    from accelerate.utils import set_seed
    from peft import get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
    from safetensors.torch import save

    from ._base import Base
    from ._checkpoint import Checkpoint

    # Unless it is told of the CPU, each of several processes there takes itself for the only one.
    accelerator = Accelerator(mixed_precision="no", cpu=hub.device() == "cpu")
    half = hub.precision() == "bfloat16"
    base = Base(recipe.base, revision)  # a copy of its own: other sentries may be using the shared one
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
    encoded = [base.tokens.encode(example.windows) for example in examples]
    lengths = {example.pair: len(windows[0]["input_ids"]) for example, windows in zip(examples, encoded, strict=True)}
    steps = _steps([example.pair for example in examples], lengths, recipe, accelerator.num_processes)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], recipe.learning_rate)
    # A rate or a threshold is no part of the training, so one may be changed without starting over.
    settings = recipe.model_dump(include={"base", "epochs", "batch_size", "learning_rate", "rank", "seed"})
    stamp = digest(settings, revision, examples, start and start.id, accelerator.num_processes)
    kept = Checkpoint(checkpoint if accelerator.is_main_process else None, stamp, optimizer)
    losses, margins = Checkpoint(checkpoint, stamp, optimizer).restore(len(steps))
    model, stepper = accelerator.prepare(model, optimizer)
    model.eval()  # no dropout: it is slow on a CPU, and without it a resumed run ends where an unbroken one does

    def margins_of(network: Any, rows: list[dict[str, Any]]) -> Any:
        # Accelerate's own mixed precision is fixed for the life of a process, and the dtype is not.
        with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=half):
            return base.margins(network, rows)

    def worst(windows: list[dict[str, Any]]) -> dict[str, Any]:
        """A long row is judged by its worst window, so that is the one to learn from."""
        if len(windows) == 1:
            return windows[0]
        alone = accelerator.unwrap_model(model)  # the wrapped model would wait for the other processes
        with torch.no_grad():
            scores = torch.cat([margins_of(alone, windows[at : at + 16]) for at in range(0, len(windows), 16)])
        return windows[int(scores.argmax())]

    left = steps[len(losses) :]
    saved = time.monotonic()
    for step in progress(left, "training") if accelerator.is_main_process else left:
        mine = step[accelerator.process_index :: accelerator.num_processes]
        found = margins_of(model, [worst(encoded[i]) for i in mine])
        labels = torch.tensor([float(examples[i].label) for i in mine], device=found.device)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(found, labels)
        losses.append(round(accelerator.reduce(loss.detach(), "mean").item(), 5))
        if not math.isfinite(losses[-1]):
            raise InputError(f"The loss is NaN or infinite at step {len(losses)}. Lower the learning_rate.")
        if len(losses) > 0.8 * len(steps):
            margins += [round(margin, 3) for margin in found[labels == 1].tolist()]
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * _pace(len(losses), len(steps))
        stepper.step()
        stepper.zero_grad()
        if time.monotonic() - saved > _SECONDS or len(losses) == len(steps):
            kept.save(losses, margins)
            saved = time.monotonic()
    tensors = get_peft_model_state_dict(accelerator.unwrap_model(model), save_embedding_layers=False)
    described = config.to_dict() | {"inference_mode": True, "base_model_name_or_path": recipe.base}
    stored: dict[str, Any] = json.loads(json.dumps(described, default=sorted))
    return Fitted(Adapter(stored, save({name: t.cpu().contiguous() for name, t in tensors.items()})), losses, margins)


def _pace(step: int, steps: int) -> float:
    """Up for a tenth of the steps, then down."""
    rise = steps // 10 + 1
    return min(step / rise, (steps - step + 1) / (steps - rise + 1))


def _steps(pairs: list[str], lengths: dict[str, int], recipe: Recipe, processes: int) -> list[list[int]]:
    """The rows of each step: of similar length to save padding, and at least one for each process."""
    size = max(recipe.batch_size, processes)
    steps = []
    for epoch in range(recipe.epochs):
        draw = rng("batches", recipe.seed, epoch)
        places = {pair: length * draw.uniform(0.8, 1.2) for pair, length in lengths.items()}
        order = sorted(range(len(pairs)), key=lambda i: places[pairs[i]])
        batches = [order[at : at + size] for at in range(0, len(order), size)]
        draw.shuffle(batches)
        steps += [batch if len(batch) >= processes else (batch * processes)[:processes] for batch in batches]
    return steps
