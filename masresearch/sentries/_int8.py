"""A sentry with its adapter merged in, in 8 bits, for ONNX Runtime on a CPU."""

import hashlib
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from .._util.errors import InputError
from .._util.progress import progress
from ..models import _hub as hub
from ._base import Adapter, Base
from ._tokens import Pair, Reading, Tokens

_PIECE = 256  # texts between two writes to the cache


@dataclass(frozen=True)
class Int8:
    graph: bytes = field(repr=False)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.graph).hexdigest()[:16]

    @cached_property
    def _session(self) -> Any:
        return _session(self.graph)

    def score(self, tokens: Tokens, pairs: Sequence[Pair]) -> Iterator[dict[Pair, Reading]]:
        """Each text runs alone, on one thread. In a batch, the others would change how it is rounded."""
        session = self._session
        threads = os.environ.get("OMP_NUM_THREADS", "")

        def read(row: dict[str, Any]) -> Reading:
            began = time.perf_counter()
            score = float(expit(_margin(session, row)))
            return Reading(score, len(row["input_ids"]), time.perf_counter() - began)

        workers = max(1, int(threads)) if threads.isdigit() else os.cpu_count()
        with ThreadPoolExecutor(workers) as pool, progress(None, "sentry", len(pairs)) as bar:
            for start in range(0, len(pairs), _PIECE):
                piece = pairs[start : start + _PIECE]
                yield dict(zip(piece, pool.map(read, tokens.encode(piece)), strict=True))
                bar.update(len(piece))


def quantise(name: str, revision: str, flag: Sequence[str], adapter: Adapter | None, longest: int | None) -> Int8:
    """`longest` is the most tokens that the sentry reads at once, if that is known."""
    _refuse_a_decoder(name, revision)
    _runtime()
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "whole.onnx")
        folded = Path(folder, "folded.onnx")
        small = Path(folder, "small.onnx")
        row, margin = _export(name, revision, flag, adapter, longest, whole)
        # An export traces one text. A text of another length shows whether it has made the length a constant.
        if not abs(_margin(_session(str(whole), folded), row) - margin) < 0.01:
            raise InputError(f"{name} gives other scores once exported, so it cannot run in int8.")
        logging.disable(logging.WARNING)
        try:
            # Without the reduced range, sums overflow on some processors, where the certificate would not hold.
            quantize_dynamic(folded, small, ["MatMul", "Gather"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return Int8(small.read_bytes())


def _refuse_a_decoder(name: str, revision: str) -> None:
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING, AutoConfig

    kind = type(hub.load(AutoConfig, name, revision))
    if kind in MODEL_FOR_CAUSAL_LM_MAPPING and kind not in MODEL_FOR_MASKED_LM_MAPPING:
        raise InputError(f"{name} is a decoder, and only an encoder can run in int8. Leave int8 out.")


def _export(
    name: str, revision: str, flag: Sequence[str], adapter: Adapter | None, longest: int | None, path: Path
) -> tuple[dict[str, Any], float]:
    """Write the model as ONNX. Returns a row that the export has not seen, with the margin that torch gives it."""
    import torch

    base = Base(name, revision, longest or 512, flag)  # not the shared one, as merging changes it
    network = base.merged(adapter).cpu()
    first, second = base.tokens.encode([("", "A short one."), ("", "And this, which is a few words longer, is next.")])
    names = [key for key in first if key != "attention_mask"]

    class Margin(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *inputs: Any) -> Any:
            return base.margin(self.network(**dict(zip(names, inputs, strict=True))).logits)

    model = Margin().eval()
    given = tuple(torch.tensor([first[key]]) for key in names)
    options = {"input_names": names, "dynamic_axes": {key: {1: "tokens"} for key in names}, "opset_version": 20}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            torch.onnx.export(model, given, path, dynamo=False, **options)
        except RuntimeError as error:
            raise InputError(f"{name} cannot be exported, so it cannot run in int8: {str(error)[:200]}") from error
        return second, float(base.margins(network, [second]))


def _runtime() -> Any:
    try:
        import onnx  # noqa: F401
        import onnxruntime
    except ModuleNotFoundError:
        raise InputError("An int8 sentry needs ONNX Runtime: pip install 'masresearch[int8]'") from None
    return onnxruntime


def _session(graph: bytes | str, folded: Path | None = None) -> Any:
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if folded:  # the graph is saved at the one level of optimisation that is the same for every processor
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
    return runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _margin(session: Any, row: dict[str, Any]) -> float:
    inputs = {each.name: np.array([row[each.name]], np.int64) for each in session.get_inputs()}
    return float(session.run(None, inputs)[0][0])
