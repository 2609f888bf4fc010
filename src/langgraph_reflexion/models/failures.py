"""What a model's error or finish reason means, and what to do about it."""

import re
from contextlib import suppress
from typing import Any

import httpx
from langchain_core import exceptions as lc
from langchain_core.messages import AIMessage, BaseMessage
from pydantic import ValidationError

from ..core.errors import RunError, describe
from ..core.secrets import without_passwords
from .wrappers import Bare

_BUSY = {408, 429, 500, 502, 503, 504, 529}
_BUSY_IN_STREAM = {"overloaded_error", "api_error", "rate_limit_error"}
# Local servers' own codes and words for it. LangChain knows only the hosted providers'.
_OVERFLOW = re.compile(r"context[ _](?:size|length|window)|maximum model length|max_new_tokens", re.IGNORECASE)


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    return status if isinstance(status, int) else None


def _is_unreachable(error: BaseException) -> bool:
    lost = lc.ModelConnectionError | ConnectionError | httpx.NetworkError | httpx.RemoteProtocolError
    return isinstance(error, lost | httpx.ConnectTimeout)


def is_overflow(error: BaseException) -> bool:
    return isinstance(error, lc.ContextOverflowError) or (
        _status(error) in {400, 413, 422, 500} and bool(_OVERFLOW.search(str(error)))
    )


def is_transient(error: Exception) -> bool:
    if is_overflow(error):
        return False
    if isinstance(error, lc.ModelError):
        return error.is_retryable
    return _is_unreachable(error) or _status(error) in _BUSY or getattr(error, "type", None) in _BUSY_IN_STREAM


def is_retried_by_client(error: Exception) -> bool:
    """A client with `max_retries` repeats a request that fails, but not one whose stream breaks after it has begun."""
    has_http_error = any((_status(e) or getattr(e, "code", 0)) in _BUSY for e in (error, error.__cause__) if e)
    return has_http_error or _is_unreachable(error) or isinstance(error, lc.ModelTimeoutError)


def refuses_schema(error: Exception) -> bool:
    rejected = isinstance(error, NotImplementedError | AttributeError | lc.ModelInvalidRequestError)
    return (rejected or _status(error) in {400, 422}) and not is_overflow(error)


def was_cut(message: BaseMessage, bare: Bare) -> bool:
    """Raises `ModelRefusalError` if the model, or a filter in front of it, refused."""
    facts = message.response_metadata
    keys = ("normalized_finish_reason", "done_reason", "finish_reason", "stop_reason")
    reasons = {str(facts[key]).lower() for key in keys if facts.get(key)}
    for block in message.content_blocks:
        if block["type"] == "refusal":
            raise lc.ModelRefusalError.from_refusal(block, raw_message=message)
    if refused := reasons & {"refusal", "content_filter"}:
        raise lc.ModelRefusalError(f"The reply ended with {refused.pop()!r}")
    is_dropped = bare.is_ollama and not reasons
    return is_dropped or bool(reasons & {"length", "max_tokens", "context_exceeded", "incomplete"})


def reply_in(error: Any) -> AIMessage | None:
    """OpenAI's client raises on a structured reply that is cut off, filtered or invalid. The reply is in the error."""
    with suppress(Exception):
        body = error.completion.model_dump() if hasattr(error, "completion") else error.response.json()
        if "choices" in body:
            text, reason = body["choices"][0]["message"]["content"] or "", body["choices"][0]["finish_reason"]
        else:  # The Responses API.
            text = "".join(part.get("text", "") for item in body["output"] for part in item.get("content") or [])
            reason = "content_filter" if "content_filter" in str(body.get("incomplete_details")) else body["status"]
        reply = AIMessage(text, response_metadata={"finish_reason": reason})
        if usage := body.get("usage"):
            read = usage.get("prompt_tokens") or usage["input_tokens"]
            total = usage["total_tokens"]
            reply.usage_metadata = {"input_tokens": read, "output_tokens": total - read, "total_tokens": total}
        return reply
    if type(error).__name__ == "ContentFilterFinishReasonError":
        return AIMessage("", response_metadata={"finish_reason": "content_filter"})
    if isinstance(error, ValidationError | lc.OutputParserException):
        return AIMessage(getattr(error, "llm_output", None) or "")
    return None


def explain(error: Exception, bare: Bare) -> RunError:
    """A `RunError` that names the fix."""
    if isinstance(error, RunError):
        return error
    name, status = bare.name, _status(error)
    if isinstance(error, lc.ModelRefusalError):
        advice = f"{name}, or its provider's content filter, refused the request. Reword the task or use another model."
    elif is_overflow(error):
        advice = (
            f"The prompt is too long for the window of {name}. Raise the server's context size (num_ctx), "
            "or state the true one as ReflexionOptions(context_tokens=...)."
        )
    elif isinstance(error, TimeoutError | httpx.ReadTimeout | lc.ModelTimeoutError):
        advice = (
            f"{name} did not reply before its timeout. Raise OLLAMA_TIMEOUT or ReflexionOptions(model_timeout=...)."
        )
    elif _is_unreachable(error) and bare.is_ollama:
        where = without_passwords(bare.settings["base_url"] or "its default address")
        advice = f"Cannot reach Ollama at {where}. Start it with `ollama serve`, or set OLLAMA_HOST."
    elif _is_unreachable(error):
        advice = f"Cannot reach the server of {name}. Check its address and the connection."
    elif isinstance(error, lc.ModelNotFoundError) or status == 404:
        advice = f"The server has no model {name}. " + (
            f"Run `ollama pull {name}`." if bare.is_ollama else "Check the name."
        )
    elif isinstance(error, lc.ModelAuthenticationError | lc.ModelPermissionDeniedError) or status in {401, 403}:
        advice = f"The server of {name} refused the credentials. Check the API key."
    else:
        advice = f"The call to {name} failed."
    return RunError(f"{advice} ({describe(error)})")
