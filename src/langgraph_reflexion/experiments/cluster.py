"""Running tasks on Ray, which does the scheduling and the retries."""

import pickle
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from ..core.errors import ConfigError, RunError, describe, require
from ..memory.postgres import is_postgres
from ..runtime.steps import run_sync
from .tasks import Task
from .worker import Row, Worker

_RETRIES = 5


def run_on_ray(
    address: str, worker: Worker, tasks: Iterable[Task], batch: str, concurrency: int, deliver: Callable[[Row], None]
) -> None:
    ray = require("ray", "ray")
    packed = _pack(worker)
    is_ours = not ray.is_initialized()
    if is_ours:
        try:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise RunError(f"Cannot reach Ray at {address}. Is `ray start` running? {describe(error)}") from error
    running: dict[Any, Task] = {}

    def collect() -> None:
        (finished,), _ = ray.wait(list(running))
        task = running.pop(finished)
        try:
            deliver(ray.get(finished))
        except ray.exceptions.RayError as error:
            deliver(worker.row(task, {}, 0.0, [], describe(getattr(error, "cause", None) or error)))

    try:
        # A task mostly waits for its model's server, so two share a core.
        remote, shared = ray.remote(_run).options(max_retries=_RETRIES, num_cpus=0.5), ray.put(packed)
        for task in tasks:
            if len(running) >= concurrency:
                collect()
            running[remote.remote(shared, task, batch)] = task
        while running:
            collect()
    finally:
        if is_ours:
            ray.shutdown()


def _pack(worker: Worker) -> bytes:
    if worker.checkpoints and not is_postgres(worker.checkpoints):
        raise ConfigError("On a cluster, checkpoints must be a postgresql:// URL: another machine has to resume them.")
    try:
        return require("ray.cloudpickle", "ray").dumps(worker)  # type: ignore[no-any-return]
    except (TypeError, pickle.PicklingError) as error:
        raise ConfigError(
            "The model, search tool and checks must be sent to other machines, and one cannot be. Give the model by "
            f"name or as a function that makes it, and build clients inside functions. {describe(error)}"
        ) from error


@lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Worker:
    """Once for each worker process, which then keeps its model and connections."""
    worker: Worker = pickle.loads(packed)
    return worker.resolved()


def _run(packed: bytes, task: Task, batch: str) -> Row:
    return run_sync(_unpack(packed).run(task, batch))
