"""A LoRA adapter with its head, as the two files that peft reads."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from .._util.files import read_json, write, write_json


@dataclass(frozen=True)
class Adapter:
    config: dict[str, Any]
    weights: bytes = field(repr=False)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()[:16]

    def tensors(self) -> dict[str, Any]:
        from safetensors.torch import load

        return load(self.weights)

    def save(self, folder: Path) -> None:
        write_json(folder / "adapter_config.json", self.config)
        write(folder / "adapter_model.safetensors", self.weights)

    @classmethod
    def load(cls, folder: Path, id: str) -> "Adapter":
        path = folder / "adapter_model.safetensors"
        adapter = cls(read_json(folder / "adapter_config.json"), path.read_bytes() if path.is_file() else b"")
        if adapter.id != id:
            raise InputError(f"{path} is missing, or is not the adapter that was certified. Restore it.")
        return adapter
