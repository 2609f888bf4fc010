"""Reading what a model wrote, however it is dressed up."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import json_repair
from langchain_core.messages import BaseMessage, HumanMessage
from pydantic import BaseModel

from ..core.files import load_json, nests_too_deep
from ..core.text import storable
from ..runtime import ledger
from ..runtime.steps import Steps
from .model import Model, Reply

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)|\A[^{`]*?</think>", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*```+([^\n`]*)\n(.*?)(?:^[ \t]*```|```\s*\Z|\Z)", re.DOTALL | re.MULTILINE)
_OBJECT_START = re.compile(r"""\{\s*(?:["']\w|\w+\s*:)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]', re.DOTALL)
_NO_ANSWER = {"", "string", "...", "null"}
_REPAIRABLE_CHARS = 30_000


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text, count=1)


def code_blocks(text: str) -> list[tuple[str, str]]:
    """The language and the content of each fenced block."""
    return [(language.strip().lower(), code) for language, code in _FENCE.findall(text)]


def fields_of(reply: Reply, key: str, prose: bool = True) -> dict[str, Any] | None:
    """The reply's JSON object that has `key`, or None if it is broken. With `prose`, plain text is that key's value."""
    text = without_thinking(reply.text).strip()
    # A client's own parser closes cut-off JSON without a word, so the text is the better witness.
    if reply.data is not None and not reply.cut_off and (not text.startswith("{") or _closed(text)):
        return _having(reply.data, key)
    for start in list(_OBJECT_START.finditer(text))[:20]:
        candidate = _closed(text[start.start() :])
        if candidate is None and not _names(text, key):
            break
        if candidate is None:
            # Stray quotes also hide the closing brace. Then the reply must at least look finished.
            tail = text[start.start() :].rstrip("` \n")
            return None if reply.cut_off or not tail.endswith("}") else _having(_repaired(tail), key)
        if found := _having(_repaired(candidate), key):
            return found
    bare = text.removeprefix("```json").strip("` \n")
    is_json = re.match(r"""\{|\[\s*(?:["'{\[\]]|\Z)""", bare) or _names(text, key)
    return None if reply.cut_off or is_json or not bare or not prose else {key: text}


def _names(text: str, key: str) -> bool:
    return re.search(rf"""["']{re.escape(key)}["']\s*:""", text, re.IGNORECASE) is not None


def _closed(text: str) -> str | None:
    """The text up to the brace that closes its first one."""
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return text[: token.end()]
    return None


def _repaired(text: str) -> Any:
    with suppress(ValueError):
        return load_json(text)
    if len(text) <= _REPAIRABLE_CHARS and not nests_too_deep(text):
        with suppress(ValueError, RecursionError):
            return json_repair.loads(text)
    return None


def _having(data: Any, key: str) -> dict[str, Any] | None:
    if not isinstance(data, dict):
        return None
    fields = {str(name).lower(): value for name, value in data.items()}
    if key not in fields:
        return next(filter(None, (_having(value, key) for value in fields.values())), None)
    return fields


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return " ".join(filter(None, map(as_text, value.values() if isinstance(value, dict) else value)))
    return "" if value is None else storable(str(value)).strip()


def as_texts(value: Any) -> list[str]:
    return [text for item in (value if isinstance(value, list | tuple) else [value]) if (text := as_text(item))]


def ask_for_answer(
    model: Model, messages: Sequence[BaseMessage], schema: type[BaseModel], repair: str, sample: int = 0
) -> Steps[dict[str, Any] | None]:
    """The fields of a reply that holds an answer, asking at most twice."""
    fields = _answered((yield from model.ask(messages, schema, sample)))
    if fields is None:
        again = [*messages[:-1], HumanMessage(f"{messages[-1].text}\n\n{repair}")]
        fields = _answered((yield from model.ask(again, schema, sample + 1)))
        outcome = "a second request repaired it" if fields else "so was a second one; any earlier answer stands"
        ledger.warn(f"The model's reply was cut off, empty or unparseable; {outcome}.")
    return fields


def _answered(reply: Reply) -> dict[str, Any] | None:
    fields = fields_of(reply, "answer")
    return fields if fields and as_text(fields["answer"]).lower() not in _NO_ANSWER else None
