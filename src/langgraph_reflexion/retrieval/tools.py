"""Calling any search tool, with a timeout and back-off. A failure is an outcome, never evidence."""

import re
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp

from ..core.errors import ConfigError, describe
from ..core.protocols import SearchTool
from ..core.records import Result
from ..core.secrets import hold
from ..runtime.steps import Call, Steps, call, invoke, retrying
from .results import SearchError, to_results

_RATE_LIMIT = re.compile(r"\b(?:429|50[234])\b|UsageLimitExceeded|rate.?limit|too many requests", re.IGNORECASE)
_REFUSALS = {
    "the API key was refused; check it (TAVILY_API_KEY for Tavily)": re.compile(
        r"\b401\b|(?:Invalid|Missing).?API.?Key|Unauthorized", re.IGNORECASE
    ),
    "the search plan is spent or does not allow this": re.compile(r"\b43[23]\b|ForbiddenError"),
}


@dataclass(frozen=True)
class Outcome:
    query: str
    results: list[Result] = field(default_factory=list)
    error: str = ""
    refused: bool = False
    """No later query can succeed either."""


class Searcher:
    """A LangChain tool or retriever, a client with a `search` method, or a plain or async function."""

    def __init__(self, tool: Any, timeout: float, retries: int) -> None:
        hold(tool)
        self._tool, self._request, self._timeout, self._retries = tool, _requests_to(tool), timeout, retries
        self.mentioned_in: Callable[[str, int], list[Result]] | None = (
            tool.mentioned_in if hasattr(type(tool), "mentioned_in") else None
        )

    def whole_for(self, question: str, tokens: int) -> Steps[list[Result]]:
        """The section, list or outline that a question is about as a whole. Only a search over documents has any."""
        if not hasattr(type(self._tool), "whole_for"):
            return []
        results: list[Result] = yield call(self._tool.whole_for, question, tokens)
        return results

    def search(self, query: str) -> Steps[Outcome]:
        def attempt() -> Steps[list[Result]]:
            return to_results((yield replace(self._request(query), timeout=self._timeout)))

        deadline = time.monotonic() + self._timeout

        def pause_after(error: Exception) -> float | None:
            return None if (asked := _retry_after(error)) is None else max(min(asked, deadline - time.monotonic()), 0)

        try:
            return Outcome(query, (yield from retrying(attempt, self._retries, _is_rate_limit, pause_after)))
        except GraphBubbleUp:
            raise
        except TimeoutError:
            return Outcome(query, error=f"timed out after {self._timeout:g} s")
        except Exception as error:
            message = " ".join(str(error).split()) if isinstance(error, SearchError) else describe(error)
            refusal = _refusal(error)
            return Outcome(query, error=f"{refusal} ({message})" if refusal else message, refused=bool(refusal))


def searchers_of(tools: SearchTool, timeout: float, retries: int) -> list[Searcher]:
    if not (several := list(tools) if isinstance(tools, list | tuple) else [tools]):
        raise ConfigError("The list of search tools is empty.")
    return [Searcher(tool, timeout, retries) for tool in several]


def _retry_after(error: BaseException) -> float | None:
    """The seconds that a server asked for. Tavily's client drops the response, so it is sought in the raising frames."""
    frames = (frame.f_locals.get("response") for frame, _ in traceback.walk_tb(error.__traceback__))
    for response in (getattr(error, "response", None), *frames):
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            return float(response.headers["Retry-After"])  # type: ignore[union-attr]
    return _retry_after(error.__cause__) if error.__cause__ else None


def _refusal(error: Exception) -> str:
    return next((advice for advice, pattern in _REFUSALS.items() if pattern.search(describe(error))), "")


def _is_rate_limit(error: Exception) -> bool:
    return bool(_RATE_LIMIT.search(describe(error))) and not _refusal(error)


def _requests_to(tool: Any) -> Callable[[str], Call]:
    if hasattr(tool, "invoke"):
        if getattr(tool, "func", True) is None:
            return partial(call, tool.ainvoke)
        return partial(invoke, tool) if _is_natively_async(tool) else partial(call, tool.invoke)
    if not isinstance(tool, type):
        for function in (getattr(tool, "search", None), getattr(tool, "text", None), tool):
            if callable(function):
                return partial(call, function)
    raise ConfigError(
        "search_tool must be a LangChain tool or retriever, a Tavily client, or a function of the query, "
        f"not {type(tool).__name__}. To search files, pass LocalSearch(paths)."
    )


def _is_natively_async(tool: Any) -> bool:
    """LangChain's stand-in for async runs in the loop's shared pool, where a call that hangs blocks shutdown."""
    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    method = getattr(tool, "_arun", None) or getattr(tool, "_aget_relevant_documents", None)
    return not getattr(method, "__qualname__", "").startswith(("BaseTool.", "BaseRetriever."))
