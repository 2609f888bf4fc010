"""One call to any chat model, with a deadline, retries, a cap on the reply, and its cost recorded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelRefusalError
from langchain_core.language_models import BaseChatModel, BaseLanguageModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from ..core import limits, secrets
from ..core.errors import ConfigError
from ..core.options import ReflexionOptions
from ..core.profile import ModelProfile
from ..core.protocols import ChatModel
from ..core.text import estimate_tokens, storable
from ..runtime import ledger
from ..runtime.steps import Steps, invoke, retrying
from ..runtime.usage import count_call
from . import failures
from .profiles import REPLY_CAPS, Profile, profile_of
from .wrappers import Bare, rewrapped, unwrapped

Prompt = Callable[[Profile], Sequence[BaseMessage]]
"""Writes the messages to fit a profile. It is called again, with a smaller window, if they overflow the real one."""
Schema = type[BaseModel] | None
Stream = BaseCallbackHandler | None

_DEFAULT_TIMEOUT = 600.0
_SHRINKS = 4
_SHAPES_REPLY = ("tools", "tool_choice", "parallel_tool_calls", "response_format", "format")


@dataclass(frozen=True)
class Reply:
    text: str
    data: dict[str, Any] | None = None
    """The fields, if the client parsed them."""
    cut_off: bool = False


class Model:
    """A chat model, or anything with `invoke`, as the stages use it."""

    def __init__(self, llm: ChatModel | None, options: ReflexionOptions | None = None) -> None:
        if not hasattr(llm, "invoke"):
            raise ConfigError(
                f"Expected a LangChain chat model, such as ChatOllama(model=...), not {type(llm).__name__}."
            )
        self._llm, self._options = llm, options or ReflexionOptions()
        self._prepared: dict[tuple[Schema, str], Any] = {}

    @property
    def profile(self) -> Profile:
        return profile_of(unwrapped(self._llm), self._options)

    @property
    def bare(self) -> object:
        """The model without its wrappers, as the current run configures it."""
        return unwrapped(self._llm).model

    @property
    def writes_prose(self) -> bool:
        """A stand-in that is no LangChain model may know what to reply only from the schema that it is given."""
        return isinstance(self.bare, BaseLanguageModel) or not hasattr(self.bare, "with_structured_output")

    def ask(self, prompt: Prompt, schema: Schema = None, sample: int = 0, stream: Stream = None) -> Steps[Reply]:
        """`sample` counts the tries at one question: each after the first is sampled differently. `stream` hears tokens."""
        bare = unwrapped(self._llm)
        profile = profile_of(bare, self._options)
        messages, shrinks = list(prompt(profile)), 0

        def is_worth_retrying(error: Exception) -> bool:
            is_clients_job = "max_retries" in bare.settings and failures.is_retried_by_client(error)
            return failures.is_transient(error) and not is_clients_job

        while True:
            once = partial(
                self._ask_once, bare, messages, schema if profile.structured_output else None, sample, stream
            )
            try:
                return (yield from retrying(once, self._options.retries, is_worth_retrying))
            except (GraphBubbleUp, ConfigError):
                raise
            except Exception as error:
                if not failures.is_overflow(error) or shrinks == _SHRINKS:
                    raise failures.explain(error, bare) from error
                halved = replace(profile, window=_size(messages) // 2, reply_tokens=0, evidence_share=1.0)
                if _size(smaller := list(prompt(halved))) >= _size(messages):
                    raise failures.explain(error, bare) from error
                ledger.warn(f"The prompt overflowed {bare.name} and was shrunk. State its window as context_tokens.")
                messages, shrinks = smaller, shrinks + 1

    def _ask_once(
        self, bare: Bare, messages: list[BaseMessage], schema: Schema, sample: int, stream: Stream
    ) -> Steps[Reply]:
        runnable = rewrapped(self._llm, partial(self._prepare, schema, sample, _size(messages)))
        timeout, listener = (
            self._options.model_timeout or bare.settings.get("deadline") or _DEFAULT_TIMEOUT,
            _Listener(),
        )
        callbacks: list[BaseCallbackHandler] = [listener, stream] if stream else [listener]
        config = [merge_configs(ensure_config(), {"callbacks": callbacks})] if isinstance(runnable, Runnable) else []
        can_stream = (
            stream and config and getattr(type(bare.model), "_stream", None) not in (None, BaseChatModel._stream)
        )
        try:
            result = yield replace(
                invoke(runnable, messages, *config, **({"stream": True} if can_stream else {})), timeout=timeout
            )
        except TimeoutError:
            if not any(listener.tokens):
                raise
            ledger.warn(f"The model was still writing at its deadline of {timeout:g} s.")
            result = AIMessage("".join(listener.tokens), response_metadata={"finish_reason": "length"})
        except Exception as error:
            if schema is None or isinstance(error, ModelRefusalError):
                raise
            if (result := listener.message or failures.reply_in(error)) is None:
                if not failures.refuses_schema(error):
                    raise
                ledger.warn("The model refused structured output, so it was asked for JSON in plain text.")
                return (yield from self._ask_once(bare, messages, None, sample, stream))
        finally:
            listener.abandoned = True
        if listener.message is None:  # Then no callback has counted it.
            count_call(result, messages)
        return _read(result, listener.message, bare)

    def _prepare(self, schema: Schema, sample: int, prompt_tokens: int, bare: Bare) -> Any:
        changes = self._settings(bare, sample, prompt_tokens)
        if bare.model is not self._llm:
            return _asking_for(schema, bare.changed(changes))
        if (key := (schema, repr(changes))) not in self._prepared:
            self._prepared[key] = _asking_for(schema, bare.changed(changes))
        return self._prepared[key]

    def _settings(self, bare: Bare, sample: int, prompt_tokens: int) -> dict[str, Any]:
        """What this call changes of the model's own settings."""
        options, own = self._options, bare.settings
        given, profile = options.profile or ModelProfile(), profile_of(bare, options)
        changes: dict[str, Any] = {}
        if given.reply_tokens:
            changes |= {name: given.reply_tokens for name in REPLY_CAPS if name in own}
        elif bare.is_ollama and own["num_predict"] is None:
            # Uncapped, Ollama may write on without end. A model that may think gets all that the prompt leaves.
            left = 0 if profile.thinking is False else (profile.window - prompt_tokens) // 256 * 256
            changes["num_predict"] = max(profile.reply_tokens, left)
        if "num_ctx" in own and (options.context_tokens or given.window):
            changes["num_ctx"] = profile.window
        if "num_ctx" in own and own.get("reasoning", "") is None and profile.thinking is not None:
            changes["reasoning"] = profile.thinking
        return changes | sampling_for(bare, sample, options.retry_temperature)


def sampling_for(bare: Bare, sample: int, warmer_by: float) -> dict[str, Any]:
    """The settings that make a further try at one question come out differently."""
    own = bare.settings
    changes: dict[str, Any] = {}
    if sample and own.get("temperature") is not None:
        changes["temperature"] = max(own["temperature"], min(sample * warmer_by, 1))
    if sample and own.get("seed") is not None:
        changes["seed"] = own["seed"] + sample
    return changes


def text_of(reply: object) -> str:
    """The text of a message, a string or a mock's reply, within the size limit."""
    text = reply.text if isinstance(reply, BaseMessage) else getattr(reply, "content", reply)
    return storable(str(text)[: limits.REPLY_CHARS]) if text is not None else ""


def _size(messages: Sequence[BaseMessage]) -> int:
    return sum(estimate_tokens(message.text) for message in messages)


def _asking_for(schema: Schema, bare: Bare) -> Any:
    secrets.hold(bare.model)
    runnable, bound = bare.model, dict(bare.bound)
    if schema is not None:
        with suppress(NotImplementedError, AttributeError):
            runnable = runnable.with_structured_output(schema)
            bound = {name: value for name, value in bound.items() if name not in _SHAPES_REPLY}
    # Without the client's parser, which raises on replies that we can read, and would set off a user's `with_retry`.
    if isinstance(runnable, RunnableSequence) and isinstance(getattr(runnable.first, "bound", None), BaseChatModel):
        runnable = runnable.first
    return runnable.bind(**bound) if bound else runnable


def _read(result: Any, heard: BaseMessage | None, bare: Bare) -> Reply:
    is_text = isinstance(result, str | BaseMessage) or hasattr(result, "content")
    raw, data = (result, None) if is_text else (heard, result.model_dump() if isinstance(result, BaseModel) else result)
    if data is None and isinstance(raw, AIMessage) and raw.tool_calls:
        data = raw.tool_calls[0]["args"]
    text = text_of(raw)
    cut_off = (isinstance(raw, BaseMessage) and failures.was_cut(raw, bare)) or len(text) >= limits.REPLY_CHARS
    return Reply(text, data if isinstance(data, dict) else None, cut_off)


class _Listener(BaseCallbackHandler):
    """Keeps the reply as it arrives, and hangs up once nobody waits for it."""

    raise_error = run_inline = True

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.message: BaseMessage | None = None
        self.abandoned = False

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self.tokens.clear()  # A wrapper is trying again.

    def on_llm_new_token(self, token: Any, **kwargs: Any) -> None:
        if self.abandoned:
            raise _HungUp
        self.tokens.append(token if isinstance(token, str) else "")

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        generation = response.generations[0][0]
        self.message = getattr(generation, "message", None) or AIMessage(generation.text)


class _HungUp(BaseException):
    """Ends an abandoned stream. LangChain would log an ordinary exception from a callback as a fault."""
