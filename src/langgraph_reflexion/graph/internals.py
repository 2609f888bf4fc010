"""Every use of LangGraph's private parts. tests/graph/test_internals.py fails when a new version moves one."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config
from langgraph.channels import BinaryOperatorAggregate
from langgraph.config import get_config
from langgraph.graph.state import CompiledStateGraph

Graph = CompiledStateGraph[Any, Any, Any, Any]
Prepare = Callable[[Graph, Any, RunnableConfig | None], tuple[Any, RunnableConfig]]


def state_keys(graph: object) -> set[str]:
    """The keys of a compiled graph's state. For anything else, none."""
    channels = getattr(getattr(getattr(graph, "bound", graph), "builder", None), "channels", None)
    return set(channels) if isinstance(channels, dict) else set()


def overwriting(graph: object, update: Mapping[str, Any]) -> dict[str, Any]:
    """An empty list leaves a reducer's old items in place. This form, unlike `Overwrite`, survives every serialiser."""
    channels = getattr(graph, "channels", None)
    reduced = channels if isinstance(channels, dict) else {}
    return {
        key: {"__overwrite__": value} if isinstance(reduced.get(key), BinaryOperatorAggregate) else value
        for key, value in update.items()
    }


def is_nested(config: RunnableConfig | None) -> bool:
    """Whether a graph is being run from inside another one's node."""
    return "__pregel_task_id" in ensure_config(config).get("configurable", {})


def is_resuming() -> bool:
    """Whether the current node is being run again with answers to its `interrupt()` calls."""
    with suppress(RuntimeError, KeyError):
        scratchpad = get_config()["configurable"]["__pregel_scratchpad"]
        return bool(scratchpad.resume) or scratchpad.get_null_resume(False) is not None
    return False


def is_node_run(name: str, tags: list[str]) -> bool:
    """Whether a callback's chain is a node of a graph."""
    return any(tag.startswith("graph:step:") for tag in tags) and not name.startswith("__")


def prepared_by(prepare: Prepare) -> Callable[[Graph], Graph]:
    """Makes every run of a graph, however it is started, pass its input and config through `prepare`."""

    class ReflexionGraph(CompiledStateGraph[Any, Any, Any, Any]):
        prepares_input = True

        def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
            return super().stream(*prepare(self, input, config), **kwargs)

        def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
            return super().astream(*prepare(self, input, config), **kwargs)

    def adopt(graph: Graph) -> Graph:
        graph.__class__ = ReflexionGraph  # `compile` offers no way to choose the class.
        return graph

    return adopt
