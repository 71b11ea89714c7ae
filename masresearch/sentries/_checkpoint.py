"""The state of an unfinished training, as one safetensors file."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from .._util.files import write
from .._util.progress import notice

_FORMAT = "1"
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Checkpoint:
    """`stamp` names the rows and settings. A file with another stamp is not resumed."""

    def __init__(self, path: Path | None, stamp: str, optimizer: Any) -> None:
        self._path = path
        self._stamp = stamp
        self._optimizer = optimizer
        self._weights = optimizer.param_groups[0]["params"]

    def save(self, losses: list[float], margins: list[float]) -> None:
        if not self._path:
            return
        tensors = {}
        for index, weight in enumerate(self._weights):
            tensors[str(index)] = weight.detach().cpu().contiguous()
            tensors |= {f"{index}.{name}": t.cpu().contiguous() for name, t in self._optimizer.state[weight].items()}
        about = {"format": _FORMAT, "stamp": self._stamp, "progress": json.dumps([losses, margins])}
        write(self._path, save(tensors, about))

    def restore(self, steps: int) -> tuple[list[float], list[float]]:
        """The losses and margins so far."""
        if not self._path or not self._path.exists():
            return [], []
        try:
            with safe_open(self._path, "pt") as file:
                about = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError):
            about = {}
        if (about.get("format"), about.get("stamp")) != (_FORMAT, self._stamp):
            notice(f"{self._path.name} is damaged, or from other rows or settings. Training starts over.")
            return [], []
        for index, weight in enumerate(self._weights):
            weight.data.copy_(tensors[str(index)])
        used = [index for index in range(len(self._weights)) if f"{index}.step" in tensors]
        state = {index: {name: tensors[f"{index}.{name}"] for name in _MOMENTS} for index in used}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        losses, margins = json.loads(about["progress"])
        notice(f"Resuming from step {len(losses)} of {steps}.")
        return losses, margins
