"""Local models in Ray actors. The driver keeps the study and the cache, and sends out the batches."""

import os
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cached_property
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from .._util.batching import LANES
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


class Workers:
    """The actors, behind one queue of work. Inside `with`, a study has a lane for each, and one for the driver."""

    def __init__(self, actors: Sequence[Any]) -> None:
        self.actors = actors
        self.turn = threading.Lock()
        """One lane sends all its batches before the next, so that the lanes do not all end at once."""
        self._idle = SimpleQueue[Any]()
        for actor in actors:
            self._idle.put(actor)
        self._senders = ThreadPoolExecutor(len(actors))
        self._lanes = ThreadPoolExecutor(4 * len(actors))

    def __enter__(self) -> "Workers":
        self._token = LANES.set(len(self.actors) + 1)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """After an error, the work that has not begun is dropped. Otherwise its replies are waited for, and cached."""
        LANES.reset(self._token)
        self._lanes.shutdown(wait=not error, cancel_futures=bool(error))
        self._senders.shutdown(wait=False)

    def join(self) -> None:
        self._lanes.shutdown()
        self._senders.shutdown()

    def start(self, answer: Callable[[Any], Sequence[Any]], calls: Sequence[Any]) -> list[Future[Any]]:
        """Answer one lane's calls beside the driver's own work. Gives a future for each."""
        futures = [Future[Any]() for _ in calls]

        def deliver(done: Future[Sequence[Any]]) -> None:
            for at, future in enumerate(futures):
                if done.cancelled() or not future.set_running_or_notify_cancel():
                    continue
                if done.exception():
                    future.set_exception(done.exception())
                else:
                    future.set_result(done.result()[at])

        self._lanes.submit(copy_context().run, answer, calls).add_done_callback(deliver)
        return futures

    def send(self, *work: Any) -> Future[Any]:
        """To whichever actor is free first."""
        return self._senders.submit(self._do, work)

    def _do(self, work: Sequence[Any]) -> Any:
        actor = self._idle.get()
        try:
            return _result(actor.do.remote(*work))
        finally:
            self._idle.put(actor)


@contextmanager
def cluster(address: str, workers: int | None) -> Iterator[Workers]:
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
    started = None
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
        with Workers(actors) as started:
            yield started
    finally:
        for actor in actors:
            ray.kill(actor)
        if started:
            started.join()  # a thread that calls Ray after its shutdown would start it again
        if ours:
            ray.shutdown()


class Remote:
    """Stands in for a `Local`, and sends its work to the actors."""

    def __init__(self, workers: Workers, name: str, revision: str, thinking: bool | int) -> None:
        found = _result([actor.hardware.remote() for actor in workers.actors])
        self.device = ", ".join(sorted({device for device, _ in found}))
        dtypes = {dtype for _, dtype in found}
        # A call's key must be known before its worker is. So workers that differ use the dtype that all of them have.
        self.dtype = os.environ.get(_hub.DTYPE) or (dtypes.pop() if len(dtypes) == 1 else "float32")
        self._workers = workers
        self._model = (name, revision, self.dtype, thinking)

    @cached_property
    def _files(self) -> dict[str, Any]:
        """A model in a folder travels through the object store, so workers need no shared disk."""
        import ray

        folder = Path(self._model[0])
        return {path.name: ray.put(path.read_bytes()) for path in folder.glob("*") if path.is_file()}

    @property
    def parameters(self) -> int:
        return self._send("parameters", None).result()

    def plan(self, calls: Sequence[Any]) -> Any:
        return self._send("plan", calls).result()

    def run(self, batches: Iterable[Sequence[Any]]) -> Iterator[list[Reply]]:
        """In order. Only two batches for each actor are sent ahead, so that a budget can stop the rest."""
        sent = deque[Future[Any]]()
        spent = None
        try:
            with self._workers.turn:
                for calls in batches:
                    sent.append(self._send("run", calls))
                    unfinished = [future for future in sent if not future.done()]
                    if len(unfinished) >= 2 * len(self._workers.actors):
                        wait(unfinished, return_when=FIRST_COMPLETED)
                    while sent and sent[0].done():
                        yield sent.popleft().result()
        except OutOfBudget as error:  # the batches under way are paid for
            spent = error
        yield from (future.result() for future in sent)
        if spent:
            raise spent

    def _send(self, what: str, calls: Any) -> Future[Any]:
        return self._workers.send(self._model, self._files, what, calls)


def _result(reference: Any) -> Any:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, InputError) else error from None
    except ray.exceptions.RayActorError as error:
        raise InputError("A Ray worker keeps dying. It may lack memory, or masresearch. A rerun resumes.") from error
