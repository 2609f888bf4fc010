"""Parts that let a benchmark run an agent with the middleware, and get the same result again."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import BaseMessage


class ScriptedModel(SimpleChatModel):
    """Its reply is a function of its whole prompt."""

    reply: Callable[[str], str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _call(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> str:
        return self.reply("\n".join(message.text for message in messages))


def seeded_run_ids(seed: str) -> AbstractContextManager[object]:
    """A memory's choices by chance follow from a run's id, which the middleware draws at random."""
    fixed = uuid.uuid5(uuid.NAMESPACE_OID, seed)
    return patch("langgraph_reflexion.core.run.uuid", SimpleNamespace(uuid4=lambda: fixed))
