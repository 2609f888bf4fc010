"""A user's own node, a function or a Runnable, as a stage's work."""

import inspect
from collections.abc import Collection
from typing import cast

from langchain_core.runnables.config import ensure_config
from langgraph.runtime import get_runtime

from ..core.errors import ConfigError, RunError
from ..core.protocols import Node
from ..runtime import ledger
from ..runtime.steps import Steps, call, invoke
from .stage import Logic
from .state import State

_INJECTED = {"config": ensure_config, "runtime": get_runtime}


def users_logic(name: str, node: Node, keys: Collection[str]) -> Logic:
    """`keys` are those of the state. LangGraph would drop any other without a word."""
    is_runnable = hasattr(type(node), "invoke")
    if not callable(node) and not is_runnable:
        raise ConfigError(f"{name} must be a function from the state to an update, not {type(node).__name__}.")
    wanted = _INJECTED.keys() & inspect.signature(node).parameters if callable(node) and not is_runnable else ()

    def logic(state: State) -> Steps[State]:
        if callable(node) and not is_runnable:
            result = yield call(node, state, **{key: _INJECTED[key]() for key in wanted})  # type: ignore[operator]
        else:
            result = yield invoke(node, state)
        if not isinstance(result, dict | None):
            raise RunError(f"{name} must return a dict of state updates, not {type(result).__name__}.")
        update = dict(result or {})
        if "answer" in update and "answer" not in keys and not update.keys() & {"current_attempt", "attempts"}:
            update["current_attempt"] = update.pop("answer")
        if unknown := ", ".join(sorted(map(str, update.keys() - set(keys)))):
            problem = f"{name} returned keys that the state lacks: {unknown}. Add them with state_schema=."
            if not update.keys() & set(keys):
                raise RunError(f"{problem} An answer goes under 'current_attempt'.")
            ledger.warn(problem)
        if not isinstance(update.get("messages", []), list):
            update["messages"] = list(filter(None, [update["messages"]]))
        return cast(State, update)

    return logic
