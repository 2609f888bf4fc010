"""Asking for an answer, as prose or as JSON, and reading it as the model meant it."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from pydantic import BaseModel

from ..core.prompts import SEARCH_LINE, SHORTER
from ..core.schemas import ReviseAnswer
from ..core.text import storable
from ..runtime import ledger
from ..runtime.steps import Steps
from .model import Model, Prompt, Reply, Schema, Stream
from .parse import decoded, fields_of, names_key
from .profiles import Profile
from .reasoning import without_thinking

Fields = dict[str, Any]
"""A reply by its JSON keys. One in prose has only "answer"."""

_PLACEHOLDERS = {"string", "...", "null"}
_OPENS_AS_JSON = re.compile(r"""\{|\[\s*(?:["'{\[\]]|\Z)|"\s*\{""")
_LONG_REPLY_WORDS = 80


def ask_for_answer(
    model: Model,
    prompt: Prompt,
    schema: Schema,
    repair: str,
    sample: int = 0,
    fault_in: Callable[[Fields], str] = lambda fields: "",
    stream: Stream = None,
) -> Steps[Fields | None]:
    """The fields of a reply that holds an answer and has no fault, asking at most twice. With no schema, for prose."""
    first = yield from model.ask(prompt, schema, sample, stream)
    fields = _answered(first, schema or ReviseAnswer)
    fault = fault_in(fields) if fields else ""
    if fields and not fault:
        return fields
    was_too_long = first.cut_off and len(without_thinking(first.text).split()) > _LONG_REPLY_WORDS
    advice = [repair]
    if was_too_long:
        advice.append(SHORTER)
    if fault:
        advice.append(f"Mend this: {fault}")

    def prompt_with_advice(profile: Profile) -> Sequence[BaseMessage]:
        *opening, request = prompt(profile)
        return [*opening, HumanMessage(f"{request.text}\n\n{' '.join(advice)}")]

    second = yield from model.ask(prompt_with_advice, schema, sample + 1, stream)
    fields = _answered(second, schema or ReviseAnswer)
    problem = f"invalid ({fault})" if fault else "cut off, empty or unparseable"
    if not fields or fault_in(fields):
        ledger.warn(f"The model's reply was {problem}; so was a second one; any earlier answer stands.")
        return None
    if was_too_long:
        ledger.warn("The model's reply was cut off, so the answer was shortened. Raise the model's output limit.")
    else:
        ledger.warn(f"The model's reply was {problem}; a second request repaired it.")
    return fields


def without_searches(prose: str) -> tuple[str, list[str]]:
    """An answer, and the queries of the lines at its end that ask for a search."""
    queries: list[str] = []
    while True:
        rest, _, last_line = prose.rstrip().rpartition("\n")
        if not last_line.startswith(SEARCH_LINE):
            return prose, queries
        queries.insert(0, last_line.removeprefix(SEARCH_LINE).strip())
        prose = rest.rstrip()


def answer_text(value: object) -> str:
    """An answer as it was written. One that is data becomes its JSON."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    is_text = isinstance(value, str | None)
    return storable(str(value or "") if is_text else json.dumps(value, ensure_ascii=False, default=str))


def _is_prose(text: str, schema: type[BaseModel]) -> bool:
    """JSON inside prose is the reply only if it has several of our keys. Else it is a part of the answer, such as code."""
    bare = text.strip()
    if _OPENS_AS_JSON.match(bare):
        return False
    is_one_block = bare.startswith("```") and "```" not in bare[3:].removesuffix("```")
    if is_one_block and _OPENS_AS_JSON.match(bare.partition("\n")[2].lstrip()):
        return not names_key(bare, "answer")
    our_keys = [key for key in schema.model_fields if names_key(bare, key)]
    return "answer" not in our_keys or len(our_keys) == 1


def _fields_in(reply: Reply, schema: type[BaseModel]) -> Fields | None:
    text = without_thinking(reply.text)
    if reply.data is None and _is_prose(text, schema):
        return None if reply.cut_off else {"answer": text}
    return fields_of(reply, "answer")


def _answered(reply: Reply, schema: type[BaseModel]) -> Fields | None:
    fields = _fields_in(reply, schema)
    if not fields:
        return None
    inner, described = decoded(fields["answer"]), _answer_schema(schema)
    if isinstance(inner, dict) and "answer" in inner and len(inner.keys() & schema.model_fields.keys()) > 1:
        fields |= inner  # The whole reply, inside its own first field.
    answer = fields["answer"]
    if isinstance(answer, dict) and _echoes(answer, described):
        answer = answer.get("value")
    answer = answer_text(answer)
    is_placeholder = answer.strip().lower() in _PLACEHOLDERS and not re.search(r"\d", str(fields.get("references")))
    if not answer.strip() or is_placeholder or answer == described.get("description"):
        return None
    return {name: decoded(value) for name, value in fields.items()} | {"answer": answer}


def _echoes(value: dict[str, Any], described: dict[str, Any]) -> bool:
    """Whether the model wrote out the field's schema, with or without a `value` in it."""
    own = value.keys() - {"value"}
    return own <= described.keys() and any(value[key] == described[key] for key in own)


@cache
def _answer_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return dict(schema.model_json_schema()["properties"]["answer"])
