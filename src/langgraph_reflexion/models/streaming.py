"""An answer's words, as they arrive in prose or inside a JSON reply."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from pydantic_core import from_json

from ..core.prompts import SEARCH_LINE
from .answers import without_searches
from .reasoning import without_thinking

_OPENING = re.compile(r'"answer"\s*:\s*(?=")')
_BODY = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_JSON_STARTS = ("{", "[{", '"{', "```json")
_UNDECIDED_CHARS = 32
"""A reply that begins with a sign may yet turn out to be JSON or reasoning, until it is this long."""


class AnswerWords(BaseCallbackHandler):
    """Sends each new part of a reply's answer. A second try that says something else follows a blank line."""

    run_inline = True

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send, self._reply, self._sent = send, "", ""

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self._reply = ""

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        calls = getattr(getattr(chunk, "message", None), "tool_call_chunks", None)
        self._reply += (calls[0]["args"] or "") if calls else chunk.text if chunk is not None else str(token)
        reply = without_thinking(self._reply)
        self.reach(_in_json(reply) if reply.lstrip().startswith(_JSON_STARTS) else _in_prose(reply))

    def reach(self, answer: str) -> None:
        """Send what has not been sent of the answer so far."""
        if not self._sent.startswith(answer):
            self._send(answer.removeprefix(self._sent) if answer.startswith(self._sent) else f"\n\n{answer}")
            self._sent = answer


def _in_json(reply: str) -> str:
    opening = _OPENING.search(reply)
    body = _BODY.match(reply, opening.end()) if opening else None
    if body:
        with suppress(ValueError):  # It ends inside an escape.
            return str(from_json(body[0].replace("\n", "\\n"), allow_partial="trailing-strings"))
    return ""


def _in_prose(reply: str) -> str:
    """A last line that may become a request for a search is held back."""
    if len(reply) < _UNDECIDED_CHARS and not reply[:1].isalnum():
        return ""
    settled, _, last_line = reply.rpartition("\n")
    answer, _ = without_searches(settled if SEARCH_LINE.startswith(last_line) else reply)
    return answer.rstrip()
