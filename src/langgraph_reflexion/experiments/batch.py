"""Running a file of tasks, on local async workers or a Ray cluster."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ..core.errors import ConfigError, check_count
from ..core.options import ReflexionOptions
from ..core.protocols import Actor, Judge, Ranker, SearchTool
from ..core.secrets import redact
from ..learning.memory import Memory
from ..retrieval.local import LocalSearch
from ..runtime.steps import Call, only, run_async, run_sync
from .cluster import run_on_ray
from .results import Results, opened
from .tasks import Task, Tasks, load_tasks
from .worker import Feedback, ModelSource, PerTask, Row, Worker


def run_batch(
    llm: ModelSource | None,
    tasks: Tasks,
    out: str | os.PathLike[str],
    *,
    search_tool: SearchTool | None = None,
    check: PerTask = Task.checker,
    grade: PerTask = Task.grader,
    memory: Memory | None = None,
    checkpoints: str | None = None,
    options: ReflexionOptions | None = None,
    max_iterations: int = 3,
    concurrency: int = 4,
    ray_address: str | None = None,
    progress: bool = False,
    actor: Actor | str | None = None,
    feedback: Feedback | None = None,
    ranker: Ranker | None = None,
    judge: Judge | None = None,
) -> dict[str, int]:
    """Run every task and append each result to `out` as it finishes. Run it again to resume.

    Returns how many `tasks` there are, how many `passed`, and how many ended in `errors`.

    Args:
        llm: A chat model, its name for `load_model`, or a function that makes it. A cluster needs one of the last two.
        tasks: A task file, or anything else that `load_tasks` takes.
        out: The JSON Lines file for results.
        search_tool: As for `create_reflexion_graph`, like `ranker`, `judge`, `memory` and `options`.
        check: From a `Task` to the evaluator that the loop sees. By default, the row's `match` and `tests`.
        grade: From a `Task` to the evaluator that decides `correct`. By default, its `expected` or `hidden_tests`.
        checkpoints: A SQLite path or a PostgreSQL URL, so that an interrupted task resumes mid-run.
        max_iterations: Rounds for each task.
        concurrency: Tasks in progress at once.
        ray_address: The Ray cluster to run on, such as "auto".
        progress: Show a bar on standard error.
        actor: Your agent, or its `module:name`, to write the attempts. `llm` then only reflects, and may be None.
        feedback: Let the loop learn from the grader: its "verdict", or that and, after a failed task, its `expected` as a
            "correction" for the memory. Only first tries then show what was learned.
    """
    parts: dict[str, Any] = {"actor": actor, "feedback": feedback, "ranker": ranker, "judge": judge}
    options = options or ReflexionOptions()
    worker = Worker(llm, search_tool, check, grade, memory, checkpoints, options, max_iterations, **parts)
    loaded = checked(load_tasks(tasks), worker, concurrency)
    with opened(Path(out), settings_of(worker)) as results:
        keys = execute(worker, loaded, results, concurrency, ray_address, progress)
        ends = {row["key"]: (row["passed"], row["error"] is not None) for row in results.rows() if row["key"] in keys}
    passed, errors = map(sum, zip(*ends.values(), strict=True))
    return {"tasks": len(loaded), "passed": passed, "errors": errors}


def checked(tasks: list[Task], worker: Worker, concurrency: int) -> list[Task]:
    check_count("concurrency", concurrency)
    check_count("The number of attempts", worker.rounds)
    if worker.feedback not in (None, "verdict", "correction"):
        raise ConfigError(f"feedback must be verdict or correction, not {worker.feedback!r}.")
    for task in tasks if worker.feedback else ():
        if worker.grade(task) is None or (worker.feedback == "correction" and not task.expected):
            raise ConfigError(f"Task {task.id!r} has no 'expected' to give feedback from.")
    if worker.search_tool is None and (bare := next((task for task in tasks if worker.evaluator(task) is None), None)):
        raise ConfigError(
            f"Task {bare.id!r} has no check for the loop. Give it 'match' or 'tests', add a search, or use feedback."
        )
    return tasks


def settings_of(worker: Worker, embeddings: object = None) -> dict[str, Any]:
    """What must not change between a run and its resumption."""
    return {
        "model": _name(worker.llm),
        "actor": _name(worker.actor),
        "agent": _name(worker.agent),
        "search": _name(worker.search_tool),
        "ranker": _name(worker.ranker),
        "memory": worker.memory is not None,
        "embedder": _name(embeddings),
        "judge": _name(worker.judge),
        "check": _name(worker.check),
        "grade": _name(worker.grade),
        "number of attempts": worker.rounds,
        "feedback": worker.feedback,
        "set of options": _chosen(worker.options),
    }


def _chosen(settings: Any) -> dict[str, Any]:
    """The fields that are not at their defaults, which may differ in another release."""
    usual, values = type(settings)(), {field.name: getattr(settings, field.name) for field in fields(settings)}
    changed = {name: value for name, value in values.items() if value != getattr(usual, name)}
    return {name: _chosen(value) if is_dataclass(value) else repr(value) for name, value in changed.items()}


def _name(part: object) -> str | None:
    if isinstance(part, str | None):
        return part
    if isinstance(part, list | tuple):
        return ", ".join(str(_name(item)) for item in part)
    if isinstance(part, LocalSearch):
        return str(part)
    return str(
        getattr(part, "model", None)
        or getattr(part, "model_name", None)
        or getattr(part, "__name__", type(part).__name__)
    )


def execute(
    worker: Worker, tasks: Sequence[Task], results: Results, concurrency: int, ray_address: str | None, progress: bool
) -> set[str]:
    """Run the tasks that have no result yet, and give the keys of all."""
    keys = {worker.key(task) for task in tasks}
    done = results.resume(keys, _renumbering(worker, tasks, keys, results)) & keys
    if done == keys:
        return keys
    waiting = (task for task in tasks if worker.key(task) not in done)
    if not ray_address:
        worker = worker.resolved()
        worker.try_parts(tasks[0])  # Misuse is one error now, not one for each task.
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not progress) as bar:
        line = bar.add_task(worker.arm or "tasks", total=len(keys), completed=len(done))

        def deliver(row: Row) -> None:
            results.append(row)
            bar.advance(line)

        if ray_address:
            run_on_ray(ray_address, worker, waiting, results.batch, concurrency, deliver)
        else:
            run_sync(only(Call(awaitable=lambda: _run_here(worker, waiting, results.batch, concurrency, deliver))))
    return keys


def _renumbering(worker: Worker, tasks: Sequence[Task], keys: set[str], results: Results) -> Callable[[Row], Row]:
    """A task with no id has its position as one. When it moves in the file, its result moves with it."""
    in_place, moved = {row["key"] for row in results.rows()} & keys, defaultdict(list)
    for position, task in enumerate(tasks, 1):
        if task.id == str(position) and worker.key(task) not in in_place:
            moved[redact(task.task)].append(task)

    def renumbered(row: Row) -> Row:
        for task in moved.get(row.get("task", ""), []) if row["key"] not in keys else []:
            if worker.key(replace(task, id=row["id"])) == row["key"]:
                moved[row["task"]].remove(task)
                return row | {"id": task.id, "key": worker.key(task)}
        return row

    return renumbered


async def _run_here(
    worker: Worker, tasks: Iterator[Task], batch: str, concurrency: int, deliver: Callable[[Row], None]
) -> None:
    async def drain() -> None:
        for task in tasks:
            deliver(await run_async(worker.run(task, batch)))

    await asyncio.gather(*(drain() for _ in range(concurrency)))
