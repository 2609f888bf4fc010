"""Every task starts clean: on a used thread, under a parent graph, or as an earlier result fed back."""

import uuid
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT, ensure_config
from langgraph.channels import BinaryOperatorAggregate
from langgraph.graph.state import CompiledStateGraph

from ..core import limits
from ..core.errors import ConfigError, check_count
from ..core.labels import check_label, check_tags
from ..core.text import storable
from .state import DEFAULT_ITERATIONS, State, Update, blank_state

_STEPS_PER_ROUND = 10  # Ours take at most five; a user's own graph may have more.


def start_of(given: State) -> Update:
    """The checked state in which a task begins."""
    task = given.get("task")
    if not isinstance(task, str) or not task.strip():
        raise ConfigError(f"The task must be a non-empty string, not {task!r:.60}.")
    if len(task) > limits.TASK_CHARS:
        raise ConfigError(f"The task has {len(task):,} characters; the limit is {limits.TASK_CHARS:,}.")
    rounds = given.get("max_iterations", DEFAULT_ITERATIONS)
    check_count("max_iterations", rounds)
    is_earlier_result = given.get("attempts") or given.get("stop_reason")
    return {
        **blank_state(),
        "task": storable(task),
        "max_iterations": rounds,
        "task_type": check_label("task_type", given.get("task_type")),
        "tags": check_tags(given.get("tags") or ()),
        "run_id": (not is_earlier_result and check_label("run_id", given.get("run_id"))) or uuid.uuid4().hex,
    }


def overwriting(graph: Any, state: State) -> Update:
    """An empty list leaves a reducer's old items in place; an overwrite does not."""
    channels = getattr(graph, "channels", None)
    reduced = (
        {k for k, c in channels.items() if isinstance(c, BinaryOperatorAggregate)} if isinstance(channels, dict) else ()
    )
    return {key: {"__overwrite__": value} if key in reduced else value for key, value in state.items()}


def with_room(graph: Any, config: RunnableConfig | None, rounds: int = 1000) -> RunnableConfig:
    """Under `batch`, in a pipe or in a tool, LangChain fills in a recursion limit of 25 that nobody chose."""
    if ensure_config(config)["recursion_limit"] != DEFAULT_RECURSION_LIMIT:
        return config or {}
    own = getattr(graph, "config", None)
    chosen = own.get("recursion_limit") if isinstance(own, dict) else None
    return {**(config or {}), "recursion_limit": chosen or _STEPS_PER_ROUND * max(rounds, 1000)}


class IsolatedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """A compiled graph whose every way of running passes through `stream` or `astream`."""

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        return super().stream(*self._prepared(input, config), **kwargs)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        return super().astream(*self._prepared(input, config), **kwargs)

    def _prepared(self, given: Any, config: RunnableConfig | None) -> tuple[Any, RunnableConfig]:
        if isinstance(given, str):
            raise ConfigError("The input must be a dict, such as {'task': 'your question'}.")
        if not isinstance(given, Mapping):  # None or a Command: the thread resumes.
            return given, with_room(self, config)
        state = start_of(given)
        return overwriting(self, state), with_room(self, config, state["max_iterations"])
