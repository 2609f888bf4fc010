"""A graph's input. Every task starts clean: on a used thread, under a parent graph, or as an earlier result fed back."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT, ensure_config

from ..core.errors import ConfigError
from ..core.run import start_of
from . import conversation
from .internals import Graph, is_nested, overwriting, prepared_by, state_keys
from .state import ReflexionState
from .tracing import with_run_id

_STEPS_PER_ROUND = 10  # Ours take at most five; a user's own graph may have more.


def first_update(graph: object, given: Mapping[str, Any]) -> dict[str, Any]:
    """What begins a task. It resets our keys, and passes on those of a `state_schema` as they are."""
    theirs = {key: value for key, value in given.items() if key not in ReflexionState.__annotations__}
    if (opened := conversation.opened(given)) is None:
        return theirs | overwriting(graph, {**start_of(given), "messages": []})
    task, messages = opened
    start = start_of({**given, "task": task}) | {"progress": {"in_conversation": True}}
    return theirs | overwriting(graph, start) | {"messages": messages}


def with_room(graph: object, config: RunnableConfig | None, rounds: int = 0) -> RunnableConfig:
    """Under `batch`, in a pipe or in a tool, LangChain fills in a recursion limit of 25 that nobody chose."""
    if ensure_config(config)["recursion_limit"] != DEFAULT_RECURSION_LIMIT:
        return config or {}
    own = getattr(graph, "config", None)
    chosen = own.get("recursion_limit") if isinstance(own, dict) else None
    return {**(config or {}), "recursion_limit": chosen or _STEPS_PER_ROUND * max(rounds, 1000)}


def _prepare(graph: Graph, given: Any, config: RunnableConfig | None) -> tuple[Any, RunnableConfig]:
    if isinstance(given, str | list):
        raise ConfigError("The input must be a dict, such as {'task': 'your question'} or {'messages': [...]}.")
    if not isinstance(given, Mapping):  # None or a Command: the thread resumes.
        return given, with_room(graph, config)
    unknown = sorted(str(key) for key in given.keys() - state_keys(graph) - {"__interrupt__"})
    if unknown and not is_nested(config):  # A parent graph hands over all its keys, and keeps them.
        raise ConfigError(
            f"The input has keys that the state lacks: {', '.join(unknown)}. The question goes under 'task' or "
            "'messages'. For keys of your own, pass state_schema= a subclass of ReflexionState."
        )
    update = first_update(graph, given)
    return update, with_run_id(with_room(graph, config, update["max_iterations"]), update["run_id"])


starting_clean = prepared_by(_prepare)
