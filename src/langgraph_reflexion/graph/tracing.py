"""Timed events for every stage of a run."""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langgraph.errors import GraphBubbleUp

from ..core.errors import describe
from ..core.secrets import redact_all
from .internals import is_node_run
from .stage import summarise

RUN_ID_KEY = "reflexion_run_id"
"""Our run's id, in a trace's metadata. LangGraph's server has a `run_id` of its own there."""


def with_run_id(config: RunnableConfig, run_id: str) -> RunnableConfig:
    """For a run that has yet to start: every callback then gets the id."""
    return {**config, "metadata": {**(config.get("metadata") or {}), RUN_ID_KEY: run_id}}


@contextmanager
def labelling_calls(run_id: str | None) -> Iterator[None]:
    """For a run inside another graph, whose trace is open already: the calls made meanwhile get the id."""
    if run_id is None:
        yield
        return
    config = ensure_config()
    _label_open_spans(config, run_id)
    token = var_child_runnable_config.set(with_run_id(config, run_id))
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _label_open_spans(config: RunnableConfig, run_id: str) -> None:
    """LangChain's tracers, LangSmith's among them, send a span again when it ends. One of a run further out keeps its id."""
    manager = config.get("callbacks")
    if not isinstance(manager, BaseCallbackManager):
        return
    for tracer in manager.handlers:
        spans = getattr(tracer, "run_map", {})
        span = spans.get(str(manager.parent_run_id))
        while span is not None:
            span.extra.setdefault("metadata", {}).setdefault(RUN_ID_KEY, run_id)
            span = spans.get(str(span.parent_run_id))


class Tracer(BaseCallbackHandler):
    """Records each node of a LangGraph run. Pass it to `reflexion`, or as `config={"callbacks": [tracer]}`."""

    run_inline = True

    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        """One for each finished stage: `stage`, `run_id`, `time` (Unix), `seconds`, and what the stage did."""
        self._open: dict[UUID, tuple[str, Mapping[str, Any], float, float]] = {}
        self._lock = threading.Lock()

    def export_jsonl(self, path: str | os.PathLike[str]) -> Path:
        """Write one event a line, creating the folder."""
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            target.write_text("".join(json.dumps(event) + "\n" for event in self.events), encoding="utf-8")
        return target

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if is_node_run(name := kwargs.get("name") or "", kwargs.get("tags") or []):
            self._open[run_id] = name, inputs if isinstance(inputs, Mapping) else {}, time.time(), time.perf_counter()
            self._started(name)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id in self._open:
            try:
                summary = summarise(self._open[run_id][1], outputs)
            except (AttributeError, KeyError, TypeError):  # Some other graph's node.
                summary = {}
            if isinstance(outputs, Mapping) and outputs.get(
                "reflexion"
            ):  # The middleware has just begun or ended a run.
                summary["run_id"] = outputs["reflexion"]["run_id"]
            self._close(run_id, summary)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id in self._open:
            self._close(
                run_id, {"interrupted": True} if isinstance(error, GraphBubbleUp) else {"error": describe(error)}
            )

    def _started(self, stage: str) -> None:
        """For subclasses that show progress, as is `_finished`."""

    def _finished(self, event: dict[str, Any]) -> None:
        with self._lock:
            self.events.append(event)

    def _close(self, run_id: UUID, summary: dict[str, Any]) -> None:
        stage, state, began, clock = self._open.pop(run_id)
        seconds = round(time.perf_counter() - clock, 4)
        run = state.get("reflexion") or state  # An agent with our middleware has its run's summary there.
        event = {"stage": stage, "run_id": run.get("run_id"), "time": began, "seconds": seconds, **summary}
        self._finished(redact_all(event))
