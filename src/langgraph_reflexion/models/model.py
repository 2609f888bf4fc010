"""One call to any chat model, with a deadline, retries, a cap on the reply, and its cost recorded."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, ValidationError

from ..core import limits
from ..core.errors import ConfigError
from ..core.options import ReflexionOptions
from ..core.prompts import Examples
from ..core.text import estimate_tokens, storable
from ..runtime import ledger
from ..runtime.steps import Steps, invoke, retrying
from .failures import explain, is_transient, status_of

_OLLAMA_WINDOW = 4096  # What a server gives unless asked for more. It cuts a longer prompt silently.
UNKNOWN_WINDOW = 128_000
_ROOM_FOR_EXAMPLES = 2048
_DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Reply:
    text: str
    data: dict[str, Any] | None = None
    """The fields, if the client parsed them."""
    cut_off: bool = False


class Model:
    """A chat model, or anything with `invoke`, as the stages use it."""

    def __init__(self, llm: Any, options: ReflexionOptions | None = None) -> None:
        if not hasattr(llm, "invoke"):
            raise ConfigError(
                f"Expected a LangChain chat model, such as ChatOllama(model=...), not {type(llm).__name__}."
            )
        self._llm, self._options = llm, options or ReflexionOptions()
        self._fields = dict(llm) if isinstance(llm, BaseModel) else {}
        self._runnables: dict[tuple[type | None, int], Any] = {}
        self.window: int = (
            self._options.context_tokens
            or self._fields.get("num_ctx")
            or (
                _OLLAMA_WINDOW
                if "num_ctx" in self._fields
                else (self._fields.get("profile") or {}).get("max_input_tokens")
            )
            or UNKNOWN_WINDOW
        )
        self.is_small = self.window <= 8192
        """The window is the only sign of a small model that every client gives."""
        self._reply_tokens = self.window // 4
        self.prompt_tokens = self.window - self._reply_tokens

    def opening(self, instructions: str, examples: Examples) -> list[BaseMessage]:
        """The part of a prompt that never changes, and that a server can therefore cache."""
        shown = examples if self.is_small and self.window >= _ROOM_FOR_EXAMPLES else ()
        return [
            SystemMessage(instructions),
            *(m for ask, reply in shown for m in (HumanMessage(ask), AIMessage(reply))),
        ]

    def ask(
        self, messages: Sequence[BaseMessage], schema: type[BaseModel] | None = None, sample: int = 0
    ) -> Steps[Reply]:
        """`sample` counts the tries at one question: each after the first is sampled differently."""
        retries = 0 if "max_retries" in self._fields else self._options.retries
        try:
            return (yield from retrying(lambda: self._ask_once(list(messages), schema, sample), retries, is_transient))
        except (GraphBubbleUp, ConfigError):
            raise
        except Exception as error:
            raise explain(error, self._llm) from error

    def _ask_once(self, messages: list[BaseMessage], schema: type[BaseModel] | None, sample: int) -> Steps[Reply]:
        runnable, listener = self._runnable(schema, sample), _Listener()
        timeout = self._options.model_timeout or self._fields.get("deadline") or _DEFAULT_TIMEOUT
        config = [merge_configs(ensure_config(), {"callbacks": [listener]})] if isinstance(runnable, Runnable) else []
        try:
            result = yield replace(invoke(runnable, messages, *config), timeout=timeout)
        except TimeoutError:
            if not any(listener.tokens):
                raise
            ledger.warn(f"The model was still writing at its deadline of {timeout:g} s.")
            result = AIMessage("".join(listener.tokens), response_metadata={"finish_reason": "length"})
        except Exception as error:
            if schema is None:
                raise
            if (result := listener.message or _reply_in(error)) is None:
                refused = isinstance(error, NotImplementedError | AttributeError) or status_of(error) in {400, 422}
                if not refused:
                    raise
                ledger.warn("The model refused structured output, so it was asked for JSON in plain text.")
                return (yield from self._ask_once(messages, None, sample))
        finally:
            listener.abandoned = True
        return self._read(result, messages, listener.message)

    def _runnable(self, schema: type[BaseModel] | None, sample: int) -> Any:
        if (schema, sample) not in self._runnables:
            self._runnables[schema, sample] = _structured(self._tuned(sample), schema)
        return self._runnables[schema, sample]

    def _tuned(self, sample: int) -> Any:
        """A copy with other settings: `bind` would be lost on `with_structured_output`."""
        changes: dict[str, Any] = {}
        if "num_predict" in self._fields and (self._fields["num_predict"] or 0) <= 0:
            changes["num_predict"] = self._reply_tokens
        if "num_ctx" in self._fields and self._options.context_tokens:
            changes["num_ctx"] = self.window
        if sample and self._fields.get("temperature") is not None:
            changes["temperature"] = max(self._fields["temperature"], min(sample * self._options.retry_temperature, 1))
        if sample and self._fields.get("seed") is not None:
            changes["seed"] = self._fields["seed"] + sample
        return self._llm.model_copy(update=changes) if changes else self._llm

    def _read(self, result: Any, messages: list[BaseMessage], heard: BaseMessage | None) -> Reply:
        raw, data = heard, result
        if isinstance(result, str | BaseMessage) or hasattr(result, "content"):
            raw, data = result, None
        if isinstance(data, BaseModel):
            data = data.model_dump()
        if data is None and isinstance(raw, AIMessage) and raw.tool_calls:
            data = raw.tool_calls[0]["args"]
        text = text_of(raw)
        usage = raw.usage_metadata if isinstance(raw, AIMessage) else None
        ledger.spend(
            llm_calls=1,
            input_tokens=usage["input_tokens"] if usage else sum(len(m.text) for m in messages) // 4,
            output_tokens=usage["output_tokens"] if usage else estimate_tokens(text or str(data or "")),
        )
        cut_off = len(text) >= limits.REPLY_CHARS or (isinstance(raw, BaseMessage) and self._was_cut(raw))
        return Reply(text, data if isinstance(data, dict) else None, cut_off)

    def _was_cut(self, message: BaseMessage) -> bool:
        reasons = [message.response_metadata.get(key) for key in ("done_reason", "finish_reason", "stop_reason")]
        dropped = getattr(self._llm, "_llm_type", None) == "chat-ollama" and not any(reasons)
        return dropped or any(str(reason).lower() in {"length", "max_tokens"} for reason in reasons)


def text_of(reply: Any) -> str:
    """The text of a message, a string or a mock's reply, within the size limit."""
    text = reply.text if isinstance(reply, BaseMessage) else getattr(reply, "content", reply)
    return storable(str(text)[: limits.REPLY_CHARS]) if text is not None else ""


def _structured(llm: Any, schema: type[BaseModel] | None) -> Any:
    if schema is not None:
        with suppress(NotImplementedError, AttributeError):
            # No `include_raw`: it runs the call in a pool that blocks exit, and the listener hears the reply anyway.
            return llm.with_structured_output(schema)
    return llm


def _reply_in(error: Exception) -> AIMessage | None:
    """Some clients raise on a reply that is cut off or fails validation. The reply is still in the error."""
    with suppress(Exception):
        body = error.completion.model_dump() if hasattr(error, "completion") else error.response.json()  # type: ignore[attr-defined]
        choice = body["choices"][0]
        return AIMessage(
            choice["message"]["content"] or "", response_metadata={"finish_reason": choice["finish_reason"]}
        )
    if isinstance(error, ValidationError) or hasattr(error, "llm_output"):
        return AIMessage(getattr(error, "llm_output", None) or "")
    return None


class _Listener(BaseCallbackHandler):
    """Keeps the reply as it arrives, and hangs up once nobody waits for it."""

    raise_error = run_inline = True

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.message: BaseMessage | None = None
        self.abandoned = False

    def on_llm_new_token(self, token: Any, **kwargs: Any) -> None:
        if self.abandoned:
            raise _HungUp
        self.tokens.append(token if isinstance(token, str) else "")

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        self.message = getattr(response.generations[0][0], "message", None)


class _HungUp(BaseException):
    """Ends an abandoned stream. LangChain would log an ordinary exception from a callback as a fault."""
