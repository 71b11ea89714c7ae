"""Finding a model's files, and choosing where and in what precision it runs."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import MethodType
from typing import Any

from .._util.errors import InputError, unknown
from .._util.seeds import digest

DTYPE = "MASRESEARCH_DTYPE"
# oneDNN keeps a kernel for each shape of batch, 1,024 of them by default. Our batches seldom repeat a shape, and
# those kernels would take gigabytes. It reads these at its first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def resolve(name: str, revision: str | None = None) -> str:
    """The exact revision of a model: a hub commit, or a fingerprint of a folder. Fetches no weights."""
    folder = Path(name)
    if (folder / "config.json").is_file():
        files = sorted(p for p in folder.iterdir() if p.suffix in (".json", ".safetensors", ".bin", ".model", ".jinja"))
        return digest([(path.name, _sha256(path, path.stat().st_mtime_ns)) for path in files])[:40]
    return _commit(name, revision)


def config(name: str, revision: str) -> dict[str, Any]:
    """A model's config.json, as `resolve` found it."""
    from huggingface_hub import hf_hub_download

    path = Path(name, "config.json")
    if not path.is_file():
        path = Path(hf_hub_download(name, "config.json", revision=revision))
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"Cannot load the model {name!r}: its config.json is not JSON ({error}).") from error


@cache
def _sha256(path: Path, changed: int) -> str:
    """`changed` is the file's time, so that a file is read again only after it has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _commit(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download

    try:
        with quiet():
            return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:  # the hub's client raises many kinds, by version
        raise InputError(
            f"Unknown model {name!r}: it is not a folder with a config.json, and the Hugging Face hub did "
            f"not serve it ({type(error).__name__}). Check the name, your access and your connection."
        ) from error


def load(kind: Any, name: str, revision: str, **options: Any) -> Any:
    try:
        with quiet():
            pinned = None if Path(name).is_dir() else revision
            return kind.from_pretrained(name, revision=pinned, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the model {name!r}: {str(error).splitlines()[0]}") from error


def refuse_missing(name: str, missing: Collection[str]) -> None:
    """transformers fills the weights that a checkpoint lacks with random numbers."""
    if missing:
        raise InputError(
            f"The checkpoint {name} lacks {len(missing)} of its model's weights, such as {min(missing)}, and would run "
            "on random ones. Save the whole model with `save_pretrained`: with its head, and unwrapped, so that no "
            'name starts with "module." or "_orig_mod.".'
        )


@contextmanager
def quiet() -> Iterator[None]:
    """Keep loading reports, which hold local paths, out of notebooks."""
    from huggingface_hub import logging as hub
    from transformers.utils import logging

    hub_verbosity = hub.get_verbosity()
    verbosity = logging.get_verbosity()
    hub.set_verbosity_error()
    logging.set_verbosity_error()
    # Only the bar for reading weights from disk goes. A download keeps its own.
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **{**options, "disable": True}))
    try:
        yield
    finally:
        hub.set_verbosity(hub_verbosity)
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def precision() -> str:
    """bfloat16 where the hardware has it. Emulated, it is several times slower than float32."""
    import torch

    chosen = os.environ.get(DTYPE)
    if chosen:
        if chosen not in ("float32", "bfloat16"):
            raise unknown(DTYPE, chosen, ["float32", "bfloat16"])
        return chosen
    if device() == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device() == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def attention() -> AbstractContextManager[Any]:
    """Within this, a GPU attends without cuDNN. That plans anew for each shape of batch, and ours seldom repeat one."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    if device() != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def multiply_with_onednn(network: Any) -> None:
    """Have a network's linear layers use oneDNN when they read in float32 on a CPU with AVX-512.

    torch's default is MKL, which takes twice as long on such a processor of AMD's. With AVX2 alone, MKL is the faster.
    """
    import torch

    def forward(layer: torch.nn.Linear, rows: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or rows.dtype != torch.float32:
            return torch.nn.functional.linear(rows, layer.weight, layer.bias)
        return torch.nn.functional.linear(rows.to_mkldnn(), layer.weight, layer.bias).to_dense()

    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if network.device.type == "cpu" and is_wide and torch.backends.mkldnn.is_available():
        for layer in network.modules():
            if type(layer) is torch.nn.Linear:
                layer.forward = MethodType(forward, layer)


def batches(lengths: Sequence[int], tokens: int = 1024) -> Iterator[list[int]]:
    """Indices in groups of similar length. `tokens` is what suits a CPU's cache; a GPU takes more."""
    budget = tokens * (1 if device() == "cpu" else 8)
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
