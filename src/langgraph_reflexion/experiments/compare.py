"""Does reflection help on your tasks? The same tasks, through several ways of retrying."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings

from ..core.errors import ConfigError
from ..core.options import ReflexionOptions, Retry
from ..core.protocols import Actor, Judge, Ranker, SearchTool
from ..graph.internals import state_keys
from ..learning.memory import Memory
from .batch import checked, execute, settings_of
from .report import render_html
from .results import opened
from .summary import render_table, summarise
from .tasks import Task, Tasks, load_tasks
from .worker import Feedback, ModelSource, PerTask, Row, Worker

_RETRY: dict[str, Retry] = {
    "single": "resample",
    "resample": "resample",
    "feedback": "feedback",
    "last_attempt": "last_attempt",
    "reflexion": "reflection",
    "memory": "reflection",
}
_ACTOR_HAS_MIDDLEWARE = (
    "The actor has ReflexionMiddleware, so its retries are hidden from these figures and its memory is shared by the arms. "
    "To measure the middleware, pass agent= a function that builds the agent from a list of middleware."
)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. `print` it for a table."""

    summary: dict[str, Any]
    """`arms`, with each one's figures, and `differences` between them: plain JSON."""
    rows: list[Row]
    """Each task's result in each arm."""

    def __str__(self) -> str:
        return render_table(self.summary)

    def __repr__(self) -> str:
        return str(self)

    def save_html(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained page."""
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(render_html(self.summary, self.rows), encoding="utf-8", errors="replace")
        return target


def compare(
    llm: ModelSource | None,
    tasks: Tasks,
    *,
    arms: Iterable[str] = ("single", "resample", "feedback", "reflexion", "memory"),
    attempts: int = 3,
    check: PerTask = Task.checker,
    grade: PerTask = Task.grader,
    search_tool: SearchTool | None = None,
    memory: Memory | None = None,
    options: ReflexionOptions | None = None,
    out: str | os.PathLike[str] | None = None,
    concurrency: int = 4,
    ray_address: str | None = None,
    progress: bool = False,
    actor: Actor | str | None = None,
    feedback: Feedback | None = None,
    ranker: Ranker | None = None,
    judge: Judge | None = None,
    embeddings: Embeddings | None = None,
    agent: Callable[[list[Any]], Any] | str | None = None,
) -> Comparison:
    """Run the same tasks through each arm. All but `single` get the same number of attempts.

    The `memory` arm takes the tasks one by one, in order, starting from an empty memory unless one is given. That empty
    one recalls by meaning too if there are `embeddings`. With `out`, results are kept in that JSON Lines file and a second
    call resumes. The other arguments are those of `run_batch`.

    `agent` builds your agent from a list of middleware. Each arm then gives it our middleware, and `llm` only reflects.
    """
    arms = list(dict.fromkeys(arm.strip() for arm in (arms.split(",") if isinstance(arms, str) else arms)))
    if not arms or not set(arms) <= _RETRY.keys():
        raise ConfigError(f"Choose arms from {', '.join(_RETRY)}, not {', '.join(arms) or 'none'}.")
    if memory is not None and embeddings is not None:
        raise ConfigError("With your own memory, pass the embeddings to Memory.")
    if agent is not None and (actor is not None or search_tool is not None):
        raise ConfigError("An agent writes the attempts and does its own searching, so pass no actor or search_tool.")
    base = Worker(
        llm,
        search_tool,
        check,
        grade,
        options=options or ReflexionOptions(),
        rounds=attempts,
        actor=actor,
        feedback=feedback,
        ranker=ranker,
        judge=judge,
        agent=agent,
    )
    loaded, settings = checked(load_tasks(tasks), base, concurrency), settings_of(base, embeddings)
    for task in loaded:
        if base.evaluator(task) is None and (grade(task) is None or not set(arms) <= {"single", "reflexion"}):
            raise ConfigError(f"Task {task.id!r} has no check, so it needs 'expected' and the arms single,reflexion.")
    with ExitStack() as stack:
        path = Path(out) if out else Path(stack.enter_context(tempfile.TemporaryDirectory()), "results.jsonl")
        results = stack.enter_context(opened(path, settings))
        base = base if ray_address else base.resolved()
        if "reflexion" in state_keys(base.actor):
            warnings.warn(_ACTOR_HAS_MIDDLEWARE, stacklevel=2)
        keys = []
        for arm in arms:
            worker = replace(base, arm=arm, options=replace(base.options, retry=_RETRY[arm]))
            address, width = ray_address, concurrency
            if arm == "single":
                worker = replace(worker, rounds=1)
            elif arm == "memory":
                location = path.with_name(f"{path.name}.memory.db")
                own = memory or stack.enter_context(Memory(location, results.batch, embeddings))
                worker, address, width = replace(worker, memory=own), ray_address if memory else None, 1
            execute(worker, loaded, results, width, address, progress)
            keys += [worker.key(task) for task in loaded]
        found = {row["key"]: row for row in results.rows()}
    rows = [found[key] for key in keys]
    graded_apart = all(grade(task) is not None for task in loaded)
    about = {
        "model": settings["model"] or settings["actor"] or settings["agent"],
        "graded_apart": graded_apart,
        "feedback_from_expected": feedback,
    }
    return Comparison({**about, **summarise(rows, attempts)}, rows)
