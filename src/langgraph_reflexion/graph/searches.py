"""Searches as they stand in `messages`: a tool call and its result for each round."""

import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from ..core.text import one_line, shorten
from ..grounding.citations import reference
from ..retrieval import evidence
from ..retrieval.queries import plan
from ..retrieval.results import results_in_report
from ..retrieval.tools import Outcome
from .state import Source, State

_TOOL = "search"
_REPORT_CHARS = 1_200
_MAX_REPORT_CHARS = 6_000


def planned(state: State) -> list[str]:
    """The next round's queries, from the newest revision and draft."""
    proposed = [
        str(query) for attempt in state.get("attempts", [])[-2:] for query in attempt.get("search_queries") or []
    ]
    return plan(state.get("task", ""), proposed, searched(state), state.get("sources", []))


def request(state: State) -> AIMessage:
    """The tool call for the next round."""
    call = {"name": _TOOL, "args": {"queries": planned(state)}, "id": uuid.uuid4().hex[:9]}
    return AIMessage("", tool_calls=[call])


def pending_call(state: State) -> Any:
    """The tool call that waits for its result, or None."""
    last = (state.get("messages") or [None])[-1]
    return last.tool_calls[0] if isinstance(last, AIMessage) and last.tool_calls else None


def records(state: State) -> list[dict[str, Any]]:
    """What our own executor noted of each round: `queries`, the ids of `new` sources, and whether it was `refused`."""
    return [message.artifact for message in state.get("messages", []) if _is_ours(message)]


def searched(state: State) -> list[str]:
    return [query for record in records(state) for query in record["queries"]]


def gaps(state: State) -> str:
    """What the model last wanted to know."""
    return " ".join(str(q) for attempt in state.get("attempts", [])[-2:] for q in attempt.get("search_queries") or [])


def report(state: State, found: Sequence[tuple[Outcome, list[Source]]], new: list[int]) -> ToolMessage:
    """One round's result: each query with its sources or its error. The sources' full text is in `state["sources"]`."""
    distinct = len({source["id"] for _, sources in found for source in sources})
    room, listed, blocks = max(_REPORT_CHARS // (distinct or 1), 80), set(), []
    for outcome, sources in found:
        lines = [f"Query: {outcome.query}"]
        for source in sources:
            text = f"{reference(source)}: {shorten(one_line(source['content']), room)}"
            lines.append(f"[{source['id']}] as above" if source["id"] in listed else text)
            listed.add(source["id"])
        if not sources:
            lines.append(f"Error: {outcome.error}" if outcome.error else "No results.")
        blocks.append(shorten("\n".join(lines), _MAX_REPORT_CHARS // len(found)))
    record = {"queries": [o.query for o, _ in found], "new": new, "refused": any(o.refused for o, _ in found)}
    call_id = (pending_call(state) or {}).get("id", _TOOL)
    return ToolMessage("\n\n".join(blocks) or "No new queries.", tool_call_id=call_id, artifact=record)


def gather_sources(state: State) -> tuple[list[Source], set[int]]:
    """The sources, with those in a custom executor's latest messages added, and the ids that are new this round."""
    sources = list(state.get("sources", []))
    before, new = len(sources), set()
    for message in reversed(state.get("messages", [])):
        if not isinstance(message, ToolMessage):
            break
        if _is_ours(message):
            new = set(message.artifact["new"])
            break
        if message.status != "error":
            evidence.add(sources, results_in_report(message.text), state.get("task", ""))
    return sources, new | {source["id"] for source in sources[before:]}


def _is_ours(message: Any) -> bool:
    record = getattr(message, "artifact", None)
    return isinstance(record, dict) and record.keys() == {"queries", "new", "refused"}
