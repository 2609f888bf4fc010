"""`execute_tools`: run a round's queries at once, and keep what they find as sources."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

from langchain_core.messages import ToolMessage

from ...core.options import ReflexionOptions
from ...core.protocols import SearchTool
from ...core.records import Source
from ...core.run import next_num, noted
from ...models.model import Model
from ...models.profiles import profile_of
from ...models.wrappers import Bare
from ...retrieval import pool
from ...retrieval.queries import leads
from ...retrieval.results import results_in_report
from ...retrieval.tools import Outcome, Searcher
from ...runtime import ledger
from ...runtime.steps import Steps, together
from .. import searches
from ..conversation import SEARCH_TOOL
from ..internals import is_resuming
from ..stage import Logic, Stage
from ..state import State, merged

Room = Callable[[], int]
"""The tokens that the revisor's prompt has for sources."""


def create_tool_executor(search_tool: SearchTool, *, options: ReflexionOptions | None = None) -> Stage:
    """The `execute_tools` node. It returns one `ToolMessage`, and the updated `searches` and `sources`."""
    options = options or ReflexionOptions()
    return Stage("execute_tools", search_logic(search_tool, options, partial(room_of, None, options)))


def room_of(revisor: Model | None, options: ReflexionOptions) -> int:
    return (revisor.profile if revisor else profile_of(Bare(None), options)).evidence_tokens(options)


def search_logic(search_tool: SearchTool, options: ReflexionOptions, room: Room) -> Logic:
    searcher = Searcher(search_tool, options.search_timeout, options.retries)

    def execute_tools(state: State) -> Steps[State]:
        call = searches.pending_call(state)
        queries = call["args"]["queries"] if call and "queries" in call["args"] else searches.planned(state)
        if not call and not (queries and state.get("attempts")):
            return {"messages": []}
        was_refused = state.get("progress", {}).get("search_refused", False)
        about, sources, tokens = searches.question(state), list(state.get("sources", [])), room()

        def search(queries: list[str]) -> Steps[list[tuple[Outcome, list[Source]]]]:
            outcomes = yield from _search(searcher, queries)
            return [(o, pool.add(sources, o.results, f"{about[:2000]} {o.query}", tokens)) for o in outcomes]

        found = yield from search([] if was_refused else queries)
        if options.follow_leads and any(results for _, results in found):
            found += yield from search(leads(about, [*searches.searched(state), *queries], sources))
        update = with_sources(state, sources)
        update["progress"]["search_refused"] = was_refused or any(outcome.refused for outcome, _ in found)
        sent = [*searches.searched(state), *(outcome.query for outcome, _ in found)]
        return update | {"messages": [searches.report(call, found)], "searches": sent}

    return execute_tools


def custom_search_logic(executor: Logic) -> Logic:
    def execute_tools(state: State) -> Steps[State]:
        update = yield from executor(state)
        if call := searches.pending_call(state):
            # One result that answers our call keeps `messages` a history that any model accepts.
            results = [message for message in update.get("messages", []) if isinstance(message, ToolMessage)]
            if len(results) != 1:
                texts = (f"Query: {n}\n{m.text}" for n, m in enumerate(results, 1) if m.status != "error")
                results = [ToolMessage("\n\n".join(texts) or "No results.", tool_call_id="")]
            update["messages"] = [results[0].model_copy(update={"tool_call_id": call["id"], "name": SEARCH_TOOL})]
            update.setdefault("searches", [*searches.searched(state), *call["args"].get("queries", [])])
        return merged(with_sources(state, update.get("sources", state.get("sources", []))), update)

    return execute_tools


def gathered(state: State, room: int) -> State:
    """The update that makes sources of what a user's executor has just put in `messages`."""
    latest = takewhile(
        lambda m: isinstance(m, ToolMessage) and not searches.is_ours(m), state.get("messages", [])[::-1]
    )
    theirs = [message for message in latest if isinstance(message, ToolMessage)]
    sources = list(state.get("sources", []))
    for message in reversed(theirs):
        if message.status != "error":
            pool.add(sources, results_in_report(message.text), state.get("task", ""), room)
    return with_sources(state, sources) if sources != state.get("sources", []) else {}


def with_sources(state: State, sources: list[Source]) -> State:
    """The update for a new pool, with a note of what has changed."""
    before = {source["id"]: source for source in state.get("sources", [])}
    progress = noted(state, {"new_sources": [source["id"] for source in sources if source != before.get(source["id"])]})
    if progress["new_sources"]:
        progress["evidence_since"] = next_num(state)
    return {"sources": sources, "progress": progress}


def _search(searcher: Searcher, queries: list[str]) -> Steps[list[Outcome]]:
    outcomes: list[Outcome] = []
    if is_resuming():  # LangGraph matches answers to `interrupt()` calls by order, so the order must be fixed.
        for query in queries:
            outcomes.append((yield from searcher.search(query)))
    elif queries:
        outcomes = yield together([searcher.search(query) for query in queries])
    ledger.spend(searches=len(outcomes))
    for outcome in outcomes:
        if outcome.error:
            ledger.warn(f"A search failed: {outcome.error}" + ("" if outcome.refused else f" (query: {outcome.query})"))
    return outcomes
