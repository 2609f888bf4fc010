"""Running the graph on one task."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START

from ..core.errors import ConfigError, check_count
from ..core.options import ReflexionOptions
from ..core.protocols import Actor, ChatModel, Evaluator, Invocable
from ..core.run import DEFAULT_ITERATIONS, start_of
from ..learning.simple import SimpleMemory
from ..runtime.steps import Call, Steps, invoke, run_async, run_sync
from .build import create_reflexion_graph
from .entry import first_update, with_room
from .state import ReflexionState
from .tracing import Tracer, with_run_id

if TYPE_CHECKING:
    from ..learning.memory import Memory

_running: dict[tuple[int, str], list[object]] = {}
"""Threads with runs in progress in this process. Those are unfinished, but not ours to resume."""
_cancelled: dict[tuple[int, str, int], str] = {}
"""The ids of the latest cancelled runs. One may have reached its memory, so the same task takes the same id again."""


def run_reflexion_task(
    graph: Invocable,
    task: str,
    max_iterations: int = DEFAULT_ITERATIONS,
    thread_id: str = "default",
    *,
    task_type: str | None = None,
    tags: Iterable[str] = (),
    config: RunnableConfig | None = None,
    context: object = None,
) -> ReflexionState:
    """Run a task on our graph, or on your own over `ReflexionState`, and return the final state.

    The task starts clean, unless the thread holds an unfinished run of the same task, which then resumes.
    """
    given = {"task": task, "max_iterations": max_iterations, "task_type": task_type, "tags": tags}
    return run_sync(run_steps(graph, given, thread_id, config, context))


async def arun_reflexion_task(
    graph: Invocable,
    task: str,
    max_iterations: int = DEFAULT_ITERATIONS,
    thread_id: str = "default",
    *,
    task_type: str | None = None,
    tags: Iterable[str] = (),
    config: RunnableConfig | None = None,
    context: object = None,
) -> ReflexionState:
    """The async twin of `run_reflexion_task`."""
    given = {"task": task, "max_iterations": max_iterations, "task_type": task_type, "tags": tags}
    return await run_async(run_steps(graph, given, thread_id, config, context))


def run_steps(
    graph: Any, given: Mapping[str, Any], thread_id: str, config: RunnableConfig | None, context: object = None
) -> Steps[ReflexionState]:
    state = start_of(given)
    config = with_room(graph, config, state["max_iterations"])
    configurable = config.get("configurable", {})
    thread = configurable.get("thread_id", thread_id) if thread_id == "default" else thread_id
    config = {**config, "configurable": {**configurable, "thread_id": thread}}
    saver = getattr(graph, "checkpointer", None)
    key = id(saver), str(thread)
    if (earlier := _cancelled.pop(task_key := (*key, hash(state["task"])), None)) and not given.get("run_id"):
        state["run_id"] = earlier
    opening = {**state, **({"messages": given["messages"]} if "messages" in given else {})}
    prepares = getattr(graph, "prepares_input", None) is True
    start: Mapping[str, Any] | None = opening if prepares else first_update(graph, opening)
    runs = _running.setdefault(key, [])
    runs.append(me := object())
    try:
        if isinstance(saver, BaseCheckpointSaver) and runs == [me]:
            saved = yield Call(partial(graph.get_state, config), partial(graph.aget_state, config))
            if saved.tasks and START not in saved.next and saved.values.get("task") == state["task"]:
                start, state["run_id"] = None, saved.values.get("run_id", state["run_id"])
        settings = {} if context is None else {"context": context}
        result = yield invoke(graph, start, with_run_id(config, state["run_id"]), **settings)
        return cast(ReflexionState, result)
    except GeneratorExit:
        _cancelled[task_key] = state["run_id"]
        for oldest in list(_cancelled)[:-1000]:
            _cancelled.pop(oldest, None)
        raise
    finally:
        runs.remove(me)
        if not runs:
            _running.pop(key, None)


@dataclass(frozen=True)
class ReflexionResult:
    """What `reflexion` returns. `str(result)` is the answer."""

    answer: str
    """The answer that passed, or else the one that scored best."""
    ok: bool
    state: ReflexionState = field(repr=False)

    def __str__(self) -> str:
        return self.answer


def reflexion(
    model: ChatModel | None,
    *,
    task: str,
    verify: Evaluator,
    rounds: int = DEFAULT_ITERATIONS,
    memory: "Memory | None" = None,
    memory_get: Callable[[str], object] | None = None,
    memory_set: Callable[[str, list[str]], object] | None = None,
    tracer: Tracer | None = None,
    task_type: str | None = None,
    tags: Iterable[str] = (),
    options: ReflexionOptions | None = None,
    actor: Actor | None = None,
) -> ReflexionResult:
    """Attempt a task until `verify` passes it, for at most `rounds` attempts, drawing a lesson from each failure.

    Lessons outlive the call in `memory`, or as plain lists through `memory_get` and `memory_set`. With an `actor`, that
    writes the attempts, and `model`, which may then be None, only reflects.
    """
    kept_in = _one_memory(memory, memory_get, memory_set)
    return run_sync(_verified(model, task, verify, rounds, kept_in, tracer, task_type, tags, options, actor))


async def areflexion(
    model: ChatModel | None,
    *,
    task: str,
    verify: Evaluator,
    rounds: int = DEFAULT_ITERATIONS,
    memory: "Memory | None" = None,
    memory_get: Callable[[str], object] | None = None,
    memory_set: Callable[[str, list[str]], object] | None = None,
    tracer: Tracer | None = None,
    task_type: str | None = None,
    tags: Iterable[str] = (),
    options: ReflexionOptions | None = None,
    actor: Actor | None = None,
) -> ReflexionResult:
    """The async twin of `reflexion`."""
    kept_in = _one_memory(memory, memory_get, memory_set)
    return await run_async(_verified(model, task, verify, rounds, kept_in, tracer, task_type, tags, options, actor))


def _one_memory(memory: "Memory | None", get: Any, put: Any) -> "Memory | SimpleMemory | None":
    if get is None and put is None:
        return memory
    if memory is not None or not (callable(get) and callable(put)):
        raise ConfigError("Pass either memory, or both memory_get and memory_set as functions.")
    return SimpleMemory(get, put)


def _verified(
    model: ChatModel | None,
    task: str,
    verify: Evaluator,
    rounds: int,
    memory: "Memory | SimpleMemory | None",
    tracer: Tracer | None,
    task_type: str | None,
    tags: Iterable[str],
    options: ReflexionOptions | None,
    actor: Actor | None,
) -> Steps[ReflexionResult]:
    check_count("rounds", rounds)
    if verify is None:
        raise ConfigError("verify must be a function that takes the answer.")
    graph = create_reflexion_graph(model, evaluator=verify, memory=memory, options=options, actor=actor)
    given = {"task": task, "max_iterations": rounds, "task_type": task_type, "tags": tags}
    state = yield from run_steps(graph, given, "default", {"callbacks": [tracer]} if tracer else None)
    return ReflexionResult(state["current_attempt"], state["success_achieved"], state)
