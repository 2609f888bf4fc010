"""A scripted model for your own tests."""

import json
import threading
from collections.abc import Iterable
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel, Field, PrivateAttr

from .core.errors import ConfigError


class MockLLM(BaseChatModel):
    """A chat model that gives its replies in order, and raises `ConfigError` when they run out.

    A reply is a string, an `AIMessage` (for tool calls), a dict or Pydantic object (sent as JSON), or an exception to
    raise.
    """

    replies: list[Any]
    calls: list[list[BaseMessage]] = Field(default_factory=list)
    """The messages of each call so far."""
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, replies: Iterable[Any], **fields: Any) -> None:
        super().__init__(**{"replies": [replies] if isinstance(replies, str) else list(replies), **fields})

    @property
    def _llm_type(self) -> str:
        return "mock"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Self:
        return self

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("MockLLM replies in plain text: script the JSON itself.")

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        with self._lock:
            self.calls.append(messages)
            number = len(self.calls)
        if number > len(self.replies):
            raise ConfigError(
                f"MockLLM's script ran out: it has {len(self.replies)} replies, and this is call {number}. "
                f"The prompt ends: {messages[-1].text[-200:]!r}"
            )
        reply = self.replies[number - 1]
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, BaseModel) and not isinstance(reply, AIMessage):
            reply = reply.model_dump_json()
        if not isinstance(reply, AIMessage):
            reply = AIMessage(reply if isinstance(reply, str) else json.dumps(reply))
        return ChatResult(generations=[ChatGeneration(message=reply.model_copy())])

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return self._generate(messages)
