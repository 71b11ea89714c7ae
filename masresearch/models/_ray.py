"""Local models in Ray actors. The driver keeps the study and the cache, and sends out the batches of a serial run."""

import os
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from . import _hub
from ._calls import Reply
from ._usage import OutOfBudget

_RETRIES = 3
_Named = tuple[str, str, str, bool | int]  # a model's name, revision, dtype and thinking


class Worker:
    """Holds each model from its first batch on."""

    def __init__(self) -> None:
        import torch

        torch.set_num_threads(1)
        self._models: dict[_Named, Any] = {}

    def hardware(self) -> tuple[str, str]:
        return _hub.device(), _hub.precision()

    def do(self, model: _Named, files: dict[str, Any], what: str, calls: Any) -> Any:
        import ray

        from ._local import Local

        if model not in self._models:
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    Path(folder, name).write_bytes(ray.get(content))
                self._models[model] = Local(folder if files else model[0], *model[1:])
            self._models[model].name = model[0]
        local = self._models[model]
        if what == "plan":
            return local.plan(calls)
        if what == "run":
            return next(local.run([calls]))
        return local.parameters


@contextmanager
def cluster(address: str, workers: int | None) -> Iterator[list[Any]]:
    """The actors. A Ray that the caller has already started is used as it is, and left running."""
    if address == "local":
        # Unless the first is 0, Ray listens on every interface, without authentication.
        for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"):
            os.environ.setdefault(name, "0")
    try:
        import ray
    except ModuleNotFoundError:
        raise InputError("This needs Ray: pip install 'masresearch[ray]'") from None
    if address == "local" and not ray.is_initialized():
        # Ray reads that variable when it is imported, which may have been before we set it.
        constants = import_module("ray._private.ray_constants")
        constants.ENABLE_RAY_CLUSTER = constants.env_bool(constants.ENABLE_RAY_CLUSTERS_ENV_VAR, False)  # type: ignore[attr-defined]
    ours = not ray.is_initialized()
    actors = []
    try:
        if ours:
            local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
            ray.init(address, log_to_driver=False, logging_level="error", **local)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot reach Ray at {address}: {error}") from error
    try:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        room = gpus or int(resources.get("CPU", 0))
        count = workers or room
        if not 1 <= count <= room:
            raise InputError(f"The cluster has room for {room} workers, not {count}.")
        options = {"num_cpus": 1, "num_gpus": int(bool(gpus)), "max_restarts": _RETRIES, "max_task_retries": _RETRIES}
        actors += [ray.remote(**options)(Worker).remote() for _ in range(count)]
        yield actors
    finally:
        for actor in actors:
            ray.kill(actor)
        if ours:
            ray.shutdown()


class Remote:
    """Stands in for a `Local`, and sends its work to the actors."""

    def __init__(self, actors: Sequence[Any], name: str, revision: str, thinking: bool | int) -> None:
        found = _result([actor.hardware.remote() for actor in actors])
        self.device = ", ".join(sorted({device for device, _ in found}))
        dtypes = {dtype for _, dtype in found}
        # A call's key must be known before its worker is. So workers that differ use the dtype that all of them have.
        self.dtype = os.environ.get(_hub.DTYPE) or (dtypes.pop() if len(dtypes) == 1 else "float32")
        self._actors = actors
        self._model = (name, revision, self.dtype, thinking)

    @cached_property
    def _files(self) -> dict[str, Any]:
        """A model in a folder travels through the object store, so workers need no shared disk."""
        import ray

        folder = Path(self._model[0])
        return {path.name: ray.put(path.read_bytes()) for path in folder.glob("*") if path.is_file()}

    @property
    def parameters(self) -> int:
        return _result(self._send(0, "parameters", None))

    def plan(self, calls: Sequence[Any]) -> Any:
        return _result(self._send(0, "plan", calls))

    def run(self, batches: Iterable[Sequence[Any]]) -> Iterator[list[Reply]]:
        """In order. Each actor has a batch at work and one waiting, so that none stands idle."""
        import ray

        sent = deque[Any]()
        busy = dict[Any, int]()
        spent = None
        try:
            for calls in batches:
                if len(busy) == 2 * len(self._actors):
                    del busy[ray.wait(list(busy))[0][0]]
                actor = min(range(len(self._actors)), key=list(busy.values()).count)
                sent.append(self._send(actor, "run", calls))
                busy[sent[-1]] = actor
                while sent[0] not in busy:
                    yield _result(sent.popleft())
        except OutOfBudget as error:  # the batches under way are paid for
            spent = error
        yield from map(_result, sent)
        if spent:
            raise spent

    def _send(self, actor: int, what: str, calls: Any) -> Any:
        return self._actors[actor].do.remote(self._model, self._files, what, calls)


def _result(reference: Any) -> Any:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, InputError) else error from None
    except ray.exceptions.RayActorError as error:
        raise InputError("A Ray worker keeps dying. It may lack memory, or masresearch. A rerun resumes.") from error
