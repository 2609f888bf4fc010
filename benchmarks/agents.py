"""Parts that let a benchmark run an agent with the middleware, and get the same result again."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from statistics import mean
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import BaseMessage

from benchmarks.streams import Item
from langgraph_reflexion import Memory, compare
from langgraph_reflexion.core.intervals import wilson

Row = dict[str, Any]
MakeAgent = Callable[[list[Any]], Any]


class ScriptedModel(SimpleChatModel):
    """Its reply is a function of its whole prompt."""

    reply: Callable[[str], str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _call(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> str:
        return self.reply("\n".join(message.text for message in messages))


def seeded_run_ids(seed: str) -> AbstractContextManager[object]:
    """A memory's choices by chance follow from a run's id, which the middleware draws at random."""
    fixed = uuid.uuid5(uuid.NAMESPACE_OID, seed)
    return patch("langgraph_reflexion.core.run.uuid", SimpleNamespace(uuid4=lambda: fixed))


class CallLimit(AgentMiddleware):
    """After so many tool calls in one attempt, the model has to answer. Every arm gets it, as a small model may never stop."""

    def __init__(self, most_calls: int) -> None:
        super().__init__()
        self._most_calls = most_calls
        self._calls = 0

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return self._counted(handler(self._limited(request)))

    async def awrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> ModelResponse:
        return self._counted(await handler(self._limited(request)))

    def _limited(self, request: ModelRequest) -> ModelRequest:
        return request.override(tool_choice="none") if self._calls >= self._most_calls else request

    def _counted(self, response: ModelResponse) -> ModelResponse:
        self._calls = self._calls + 1 if response.result[0].tool_calls else 0
        return response


def first_tries(make_agent: MakeAgent, items: list[Item], task_type: str, memory: Memory | None = None) -> list[Row]:
    """One arm of `compare`. With no memory, the model's requests are those of the bare agent."""
    by_task = {item.task: item for item in items}
    tasks = [{"id": str(number), "task": item.task, "task_type": task_type} for number, item in enumerate(items)]
    rows = compare(
        None,
        tasks,
        agent=make_agent,
        arms=["single" if memory is None else "memory"],
        check=lambda task: by_task[task.task].check,
        grade=lambda task: None,
        concurrency=1,
        attempts=1,
        memory=memory,
    ).rows
    for row in rows:
        if row["error"]:
            raise RuntimeError(row["error"])
    return rows


def report(arms: dict[str, list[Row]]) -> None:
    for name, rows in arms.items():
        passed = sum(row["passed"] for row in rows)
        low, high = wilson(passed, len(rows))
        calls = mean(row["usage"]["llm_calls"] for row in rows)
        tokens = mean(row["usage"]["input_tokens"] + row["usage"]["output_tokens"] for row in rows)
        print(f"{name}: {passed}/{len(rows)} ({low:.0%} to {high:.0%}), {calls:.1f} calls, {tokens:,.0f} tokens a task")
