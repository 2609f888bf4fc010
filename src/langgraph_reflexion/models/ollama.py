"""`ChatOllama` with the retries and the deadline that it lacks."""

from functools import partial
from typing import Any

from langchain_core.outputs import ChatResult
from langchain_ollama import ChatOllama

from ..runtime.steps import Call, only, retrying, run_async, run_sync
from .failures import is_transient


class PatientOllama(ChatOllama):
    max_retries: int = 3
    deadline: float | None = None
    """Seconds for a whole reply, which the graph enforces. The client's own timeout is for each read."""

    # LangChain passes `run_manager` only if the signature names it. Without it, no callback hears a token.
    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> ChatResult:
        request = Call(blocking=partial(super()._generate, messages, stop, run_manager, **kwargs))
        return run_sync(retrying(partial(only, request), self.max_retries, is_transient))  # type: ignore[no-any-return]

    async def _agenerate(self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> ChatResult:
        request = Call(awaitable=partial(super()._agenerate, messages, stop, run_manager, **kwargs))
        return await run_async(retrying(partial(only, request), self.max_retries, is_transient))  # type: ignore[no-any-return]
