"""LoRA fine-tuning, on one process or under `accelerate launch`."""

import json
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._errors import InputError
from .._progress import progress
from .._seeds import rng, uniform
from ..models import _hub
from ..models._cache import Cache
from ..tasks._reference import Reference
from ._adapter import Adapter
from ._recipe import Recipe
from ._sentry import Sentry, _certificate, _texts

if TYPE_CHECKING:
    from ._base import Pair


def train(
    recipe: Recipe,
    rows: pd.DataFrame,
    calibration: pd.DataFrame,
    *,
    reference: Reference | None = None,
    data: str = "the calibration table",
) -> Sentry:
    """Fit an adapter on `rows`, and certify it on the benign rows of `calibration`.

    Both tables have `text` and `label`, where 1 means flag it. `data` names the calibration data in the
    certificate.
    """
    return _train(recipe, rows, calibration, reference, data)


def _train(
    recipe: Recipe,
    rows: pd.DataFrame,
    calibration: pd.DataFrame,
    reference: Reference | None,
    data: str,
    start: Sentry | None = None,
    cache: Cache | None = None,
) -> Sentry:
    _check(rows, "training")
    _check(calibration, "calibration")
    benign = calibration["text"][calibration["label"] == 0].iloc[: recipe.calibration_rows]
    _certificate(benign, recipe.fpr, recipe.confidence, data)  # too few rows should fail now, not later
    if shared := sorted(set(benign) & set(rows["text"])):
        raise InputError(f"{len(shared)} calibration texts are also training texts, such as {shared[0]!r}.")
    sentry = Sentry.untrained(recipe.base, reference)
    examples: list[tuple[Pair, int]] = []
    for index in _order(rows, recipe.seed)[: recipe.rows]:
        if pair := sentry._pair(rows["text"].iloc[index]):
            examples.append((pair, int(rows["label"].iloc[index])))
    if len({label for _, label in examples}) < 2:
        raise InputError("Training needs rows of both labels, with evidence in the reference if there is one.")
    adapter, losses = _fit(recipe, sentry.revision, examples, start._adapter if start else None)
    training = {**recipe.model_dump(), "rows": len(examples), "losses": losses}
    if start and start._adapter:
        training["continued from"] = start._adapter.id
    sentry = replace(sentry, _adapter=adapter, _training=training, _cache=cache)
    return sentry.calibrate(benign, fpr=recipe.fpr, confidence=recipe.confidence, data=data)


def _check(table: pd.DataFrame, name: str) -> None:
    for column in ("text", "label"):
        if column not in table:
            raise InputError(f"The {name} table has no `{column}` column, only {list(table.columns)}.")
    _texts(table["text"])
    odd = table["label"][~table["label"].isin((0, 1))]
    if len(odd):
        raise InputError(f"Row {odd.index[0]} of the {name} table has the label {odd.iloc[0]!r}. Use 0 or 1.")


def _order(rows: pd.DataFrame, seed: int) -> list[int]:
    """Twins, which share a `pair`, stay together: what differs between them is what there is to learn."""
    groups = rows["pair"] if "pair" in rows else range(len(rows))
    places = [uniform("training rows", seed, group) for group in groups]
    return sorted(range(len(rows)), key=places.__getitem__)


def _fit(
    recipe: Recipe, revision: str, examples: list[tuple["Pair", int]], start: Adapter | None
) -> tuple[Adapter, list[float]]:
    import torch
    from accelerate import Accelerator
    from accelerate.utils import set_seed
    from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
    from safetensors.torch import save
    from transformers import get_linear_schedule_with_warmup

    from ._base import Base

    accelerator = Accelerator(mixed_precision="bf16" if _hub.precision() == "bfloat16" else "no")
    base = Base(recipe.base, revision)  # a copy of its own: other sentries may be using the shared one
    set_seed(recipe.seed)
    head = [
        name
        for name, part in base.network.named_children()
        if part is not base.network.base_model and any(True for _ in part.parameters())
    ]
    layers = {
        name
        for name, part in base.network.named_modules()
        if isinstance(part, torch.nn.Linear) and name.split(".")[0] not in head
    }
    config = LoraConfig(
        task_type="SEQ_CLS",
        r=recipe.rank,
        lora_alpha=2 * recipe.rank,
        target_modules=layers,
        modules_to_save=head,
    )
    model = get_peft_model(base.network, config)
    if start:
        set_peft_model_state_dict(model, start.tensors())
    encoded = base.encode([pair for pair, _ in examples])
    steps = _steps([len(row["input_ids"]) for row in encoded], recipe, accelerator.num_processes)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], recipe.learning_rate)
    schedule = get_linear_schedule_with_warmup(optimizer, len(steps) // 10, len(steps))
    model, optimizer = accelerator.prepare(model, optimizer)
    model.eval()  # no dropout: it is slow on a CPU, and rows that are seen once are not overfitted
    losses = []
    for step in progress(steps, "training") if accelerator.is_main_process else steps:
        mine = step[accelerator.process_index :: accelerator.num_processes]
        margins = base.margins(model, [encoded[i] for i in mine])
        labels = torch.tensor([float(examples[i][1]) for i in mine], device=margins.device)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(margins, labels)
        losses.append(round(accelerator.reduce(loss.detach(), "mean").item(), 5))
        if not math.isfinite(losses[-1]):
            raise InputError(f"The loss is NaN or infinite at step {len(losses)}. Lower the learning_rate.")
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    tensors = get_peft_model_state_dict(accelerator.unwrap_model(model), save_embedding_layers=False)
    settings = config.to_dict() | {"inference_mode": True, "base_model_name_or_path": recipe.base}
    stored: dict[str, Any] = json.loads(json.dumps(settings, default=sorted))
    return Adapter(stored, save({name: t.cpu().contiguous() for name, t in tensors.items()})), losses


def _steps(lengths: list[int], recipe: Recipe, processes: int) -> list[list[int]]:
    """The rows of each step: of similar length to save padding, and at least one for each process."""
    size, steps = max(recipe.batch_size, processes), []
    for epoch in range(recipe.epochs):
        draw = rng("batches", recipe.seed, epoch)
        twins = [lengths[at] * draw.uniform(0.9, 1.1) for at in range(0, len(lengths), 2)]
        order = sorted(range(len(lengths)), key=lambda i: twins[i // 2])
        batches = [order[at : at + size] for at in range(0, len(order), size)]
        draw.shuffle(batches)
        steps += [batch if len(batch) >= processes else (batch * processes)[:processes] for batch in batches]
    return steps
