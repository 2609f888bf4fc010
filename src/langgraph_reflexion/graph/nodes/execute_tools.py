"""`execute_tools`: run a round's queries at once, and keep what they find as sources."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.config import get_config

from ...core.options import ReflexionOptions
from ...grounding.citations import cited_ids
from ...retrieval import evidence
from ...retrieval.queries import leads
from ...retrieval.tools import Outcome, Searcher
from ...runtime import ledger
from ...runtime.steps import Steps, together
from .. import searches as history
from ..stage import Logic, Stage, users_logic
from ..state import Source, State, Update


def create_tool_executor(search_tool: Any, *, options: ReflexionOptions | None = None) -> Stage:
    """The `execute_tools` node. It returns one `ToolMessage` and the updated `sources`."""
    return Stage("execute_tools", search_logic(search_tool, options or ReflexionOptions()))


def search_logic(search_tool: Any, options: ReflexionOptions) -> Logic:
    searcher = Searcher(search_tool, options.search_timeout, options.retries)

    def execute_tools(state: State) -> Steps[Update]:
        call = history.pending_call(state)
        queries = call["args"]["queries"] if call and "queries" in call["args"] else history.planned(state)
        if not call and not (queries and state.get("attempts")):
            return {"messages": []}
        if any(record["refused"] for record in history.records(state)):
            queries = []
        task, sources = state.get("task", ""), list(state.get("sources", []))
        found = yield from _search(searcher, queries, task, sources)
        if options.follow_leads and any(results for _, results in found):
            found += yield from _search(
                searcher, leads(task, [*history.searched(state), *queries], sources), task, sources
            )
        new = [source["id"] for source in sources[len(state.get("sources", [])) :]]
        cited = [n for attempt in state.get("attempts", []) for n in cited_ids(attempt.get("references", []))]
        return {
            "messages": [history.report(state, found, new)],
            "sources": evidence.compact(task, sources, history.gaps(state), cited),
        }

    return execute_tools


def custom_search_logic(tool_executor: Any) -> Logic:
    logic = users_logic("tool_executor", tool_executor)

    def execute_tools(state: State) -> Steps[Update]:
        update = yield from logic(state)
        if call := history.pending_call(state):
            # One result that answers our call keeps `messages` a history that any model accepts.
            messages = update.get("messages") or []
            messages = messages if isinstance(messages, list) else [messages]
            results = [message for message in messages if isinstance(message, ToolMessage)]
            if len(results) != 1:
                texts = (f"Query: {n}\n{m.text}" for n, m in enumerate(results, 1) if m.status != "error")
                results = [ToolMessage("\n\n".join(texts) or "No results.", tool_call_id="")]
            update["messages"] = [results[0].model_copy(update={"tool_call_id": call["id"]})]
        return update

    return execute_tools


def _search(
    searcher: Searcher, queries: list[str], task: str, sources: list[Source]
) -> Steps[list[tuple[Outcome, list[Source]]]]:
    """Each query's outcome with its sources, which are also added to `sources`."""
    outcomes: list[Outcome] = []
    if _is_resuming():
        for query in queries:
            outcomes.append((yield from searcher.search(query)))
    elif queries:
        outcomes = yield together([searcher.search(query) for query in queries])
    ledger.spend(searches=len(outcomes))
    for outcome in outcomes:
        if outcome.error:
            ledger.warn(f"A search failed: {outcome.error}" + ("" if outcome.refused else f" (query: {outcome.query})"))
    return [(outcome, evidence.add(sources, outcome.results, f"{task[:2000]} {outcome.query}")) for outcome in outcomes]


def _is_resuming() -> bool:
    """LangGraph matches answers to `interrupt()` calls by order, so a resumed round must search in a fixed one."""
    with suppress(RuntimeError, KeyError, AttributeError):
        scratchpad = get_config()["configurable"]["__pregel_scratchpad"]
        return bool(scratchpad.resume) or scratchpad.get_null_resume(False) is not None
    return False
