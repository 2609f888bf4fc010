"""The graph as a tool of a larger agent."""

import uuid

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from ..core.errors import RunError
from ..research.caveats import caveat
from ..runtime.internals import Graph
from ..runtime.state import State
from ..runtime.steps import Steps, invoke, run_async, run_sync

_RESEARCHES = "Researches a question, and gives an answer with the sources that it cites."
_SOLVES = "Works on a task until the answer passes a check, and gives that answer."
_DID_NOT_PASS = "This answer did not pass its check."
_ARTIFACT_KEYS = ("run_id", "stop_reason", "references", "claims", "short_answer", "structured_response", "warnings")

Reply = tuple[str, dict[str, object]]
"""What the calling model reads, and the tool message's `artifact`."""


class _Arguments(BaseModel):
    question: str = Field(description="The whole question or task, in words that need no other context.")


def question_tool(graph: Graph, name: str | None, description: str | None) -> BaseTool:
    def ask(question: str) -> Reply:
        return run_sync(_ask(graph, question))

    async def aask(question: str) -> Reply:
        return await run_async(_ask(graph, question))

    return StructuredTool(
        name=name or graph.get_name(),
        description=description or (_RESEARCHES if "execute_tools" in graph.nodes else _SOLVES),
        args_schema=_Arguments,
        func=ask,
        coroutine=aask,
        response_format="content_and_artifact",
    )


def _ask(graph: Graph, question: str) -> Steps[Reply]:
    result: State = yield invoke(graph, {"task": question}, _on_a_thread())
    if not result["stop_reason"]:
        raise RunError(
            "The graph paused before it had an answer. To resume it, call its tool from an agent with a checkpointer."
        )
    fields: dict[str, object] = dict(result)
    return _as_text(result), {key: fields[key] for key in _ARTIFACT_KEYS}


def _on_a_thread() -> RunnableConfig:
    """A graph with a checkpointer needs a thread, even if the agent that calls it has none."""
    config = ensure_config()
    config["configurable"] = {"thread_id": uuid.uuid4().hex, **config["configurable"]}
    return config


def _as_text(result: State) -> str:
    """The caller sees nothing else, so it is also told if the answer is in doubt."""
    has_failed = bool(result["evaluations"]) and not result["success_achieved"]
    doubt = _DID_NOT_PASS if has_failed else caveat(result)
    references = "\n".join(["References:", *result["references"]]) if result["references"] else ""
    return "\n\n".join(filter(None, [result["current_attempt"], doubt, references]))
