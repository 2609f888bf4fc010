"""Asking for a structured answer, and reading it as the model meant it."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage
from pydantic import BaseModel

from ..core.prompts import SHORTER
from ..core.text import storable
from ..runtime import ledger
from ..runtime.steps import Steps
from .model import Model, Prompt, Reply
from .parse import decoded, fields_of
from .profiles import Profile
from .reasoning import without_thinking

_PLACEHOLDERS = {"string", "...", "null"}


def ask_for_answer(
    model: Model,
    prompt: Prompt,
    schema: type[BaseModel],
    repair: str,
    sample: int = 0,
    fault_in: Callable[[dict[str, Any]], str] = lambda fields: "",
    stream: BaseCallbackHandler | None = None,
) -> Steps[dict[str, Any] | None]:
    """The fields of a reply that holds an answer and has no fault, asking at most twice."""
    first, fault = (yield from model.ask(prompt, schema, sample, stream)), ""
    if (fields := _answered(first, schema)) and not (fault := fault_in(fields)):
        return fields
    too_long = first.cut_off and len(re.findall(r"\w+", without_thinking(first.text))) > 80

    def again(profile: Profile) -> Sequence[BaseMessage]:
        *opening, request = prompt(profile)
        advice = " ".join(filter(None, [repair, SHORTER * too_long, fault and f"Mend this: {fault}"]))
        return [*opening, HumanMessage(f"{request.text}\n\n{advice}")]

    fields = _answered((yield from model.ask(again, schema, sample + 1, stream)), schema)
    fields = fields if fields and not fault_in(fields) else None
    if fields and too_long:
        ledger.warn("The model's reply was cut off, so the answer was shortened. Raise the model's output limit.")
    else:
        outcome = "a second request repaired it" if fields else "so was a second one; any earlier answer stands"
        ledger.warn(
            f"The model's reply was {f'invalid ({fault})' if fault else 'cut off, empty or unparseable'}; {outcome}."
        )
    return fields


def answer_text(value: object) -> str:
    """An answer as it was written. One that is data becomes its JSON."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    is_text = isinstance(value, str | None)
    return storable(str(value or "") if is_text else json.dumps(value, ensure_ascii=False, default=str))


def _answered(reply: Reply, schema: type[BaseModel]) -> dict[str, Any] | None:
    if not (fields := fields_of(reply, "answer")):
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
