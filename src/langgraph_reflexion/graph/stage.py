"""What every stage shares: both calling styles, stage events, usage and warnings."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.config import get_stream_writer

from ..core.errors import RunError
from ..core.records import Run
from ..core.run import USAGE_KEYS
from ..runtime import ledger
from ..runtime.steps import Steps, run_async, run_sync
from ..runtime.usage import metering
from .state import State, merged

Logic = Callable[[State], Steps[State]]
"""A stage's work: from the state to an update, as steps."""


def of_state(work: Callable[[State], Steps[Run]]) -> Logic:
    """Work that writes no `messages`, as a stage's."""

    def logic(state: State) -> Steps[State]:
        return merged((yield from work(state)))

    return logic


class Stage(RunnableLambda[State, State]):
    """A graph node that is also a plain function, `node(state)`, and natively async, `await node.ainvoke(state)`."""

    def __init__(self, name: str, logic: Logic) -> None:
        def blocking(state: State) -> State:
            return run_sync(accounted(name, logic, state))

        async def awaitable(state: State) -> State:
            return await run_async(accounted(name, logic, state))

        super().__init__(blocking, afunc=awaitable, name=name)

    def __call__(self, state: State) -> State:
        return self.invoke(state)

    @property
    def deps(self) -> list[Runnable[Any, Any]]:
        return []  # The base class would read this file's source, on every compile, to find none.


class Inline(Runnable[State, Any]):
    """A node or router of our own graph. LangGraph already traces it and sets its config, so `Stage` would do both twice."""

    def __init__(self, name: str, logic: Callable[[State], Steps[Any]]) -> None:
        self.name, self._logic = name, logic

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return run_sync(self._logic(input))

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await run_async(self._logic(input))


def accounted(name: str, logic: Logic, state: State) -> Steps[State]:
    """A stage's work, with its events sent and its usage and warnings added to the update."""
    outer = ledger.current.get()
    emit = _writer() if outer is None or outer.stage != name else None  # A user's node may wrap ours.
    started = time.perf_counter()
    if emit:
        emit({"stage": name, "status": "start"})
    with ledger.opened(name) as account, metering():
        try:
            update = yield from logic(state)
        except RunError as error:
            error.state = dict(state)
            raise
    if account.usage:
        before = update.get("usage") or state.get("usage") or {}
        update["usage"] = {key: before.get(key, 0) + account.usage[key] for key in USAGE_KEYS}
    known = state.get("warnings", [])
    if fresh := [w for w in dict.fromkeys([*update.pop("warnings", []), *account.warnings]) if w not in known]:
        update["warnings"] = fresh
    if emit:
        seconds = round(time.perf_counter() - started, 3)
        emit({"stage": name, "status": "end", "seconds": seconds, **summarise(state, update)})
    return update


def summarise(state: Mapping[str, Any], update: Mapping[str, Any]) -> dict[str, Any]:
    """What a stage did, as plain JSON for events and traces."""
    summary = {"iteration": update.get("iteration", state.get("iteration", 0))}
    if update.get("attempts"):
        summary["attempt"] = update["attempts"][-1]
    if update.get("evaluations"):
        summary["evaluation"] = update["evaluations"][-1]
    if update.get("reflections"):
        summary["reflection"] = update["reflections"][-1]
    if "sources" in update:
        summary["sources"] = len(update["sources"])
    summary |= {
        key: [item["text"] for item in update[key]] for key in ("lessons_used", "lessons_learned") if key in update
    }
    return summary | {key: update[key] for key in ("usage", "warnings", "stop_reason") if update.get(key)}


def token_writer(stage: str) -> Callable[[str], None]:
    emit = _writer() or (lambda event: None)
    return lambda text: emit({"stage": stage, "status": "token", "text": text})


def _writer() -> Callable[[Any], None] | None:
    with suppress(RuntimeError, KeyError):  # Outside a graph there is no stream.
        return get_stream_writer()
    return None
