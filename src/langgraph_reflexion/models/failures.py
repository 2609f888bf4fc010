"""What a model client's error means, and what to do about it."""

from typing import Any

import httpx

from ..core.errors import RunError, describe, redact


def status_of(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    return status if isinstance(status, int) else None


def _is_unreachable(error: BaseException) -> bool:
    lost = ConnectionError | httpx.NetworkError | httpx.RemoteProtocolError | httpx.ConnectTimeout
    return isinstance(error, lost) or type(error).__name__ == "APIConnectionError"


def is_transient(error: Exception) -> bool:
    return _is_unreachable(error) or status_of(error) in {408, 429, 500, 502, 503, 504, 529}


def explain(error: Exception, llm: Any) -> RunError:
    """A `RunError` that names the fix."""
    if isinstance(error, RunError):
        return error
    ollama = getattr(llm, "_llm_type", None) == "chat-ollama"
    name = getattr(llm, "model", None) or getattr(llm, "model_name", None) or type(llm).__name__
    if _is_unreachable(error) and ollama:
        where = redact(llm.base_url or "its default address")
        advice = f"Cannot reach Ollama at {where}. Start it with `ollama serve`, or set OLLAMA_HOST."
    elif _is_unreachable(error):
        advice = f"Cannot reach the server of {name}. Check its address and the connection."
    elif status_of(error) == 404:
        advice = f"The server has no model {name}. " + (f"Run `ollama pull {name}`." if ollama else "Check the name.")
    elif status_of(error) in {401, 403}:
        advice = f"The server of {name} refused the credentials. Check the API key."
    elif isinstance(error, TimeoutError | httpx.TimeoutException):
        advice = (
            f"{name} did not reply before its timeout. Raise OLLAMA_TIMEOUT or ReflexionOptions(model_timeout=...)."
        )
    else:
        advice = f"The call to {name} failed."
    return RunError(f"{advice} ({describe(error)})")
