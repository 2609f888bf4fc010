"""The forms of answer that `ReflexionOptions.answer` chooses between: what each asks for, and how it is read."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from ...core import prompts
from ...core.options import AnswerForm
from ...core.schemas import ReviseAnswer, ShortAnswer
from ...grounding.markers import without_markers
from ...models.parse import as_text


@cache
def schema_for(form: AnswerForm) -> type[ReviseAnswer]:
    if isinstance(form, type):
        return create_model("StructuredAnswer", __base__=ReviseAnswer, __doc__=ReviseAnswer.__doc__, result=(form, ...))
    return ShortAnswer if form == "short" else ReviseAnswer


def instructions_for(form: AnswerForm) -> str:
    if isinstance(form, type):
        return f"{prompts.STRUCTURED} {json.dumps(form.model_json_schema(), ensure_ascii=False)}"
    return {"long": prompts.LONG, "short": prompts.SHORT}.get(form, "")


def examples_in(form: AnswerForm, examples: prompts.Examples) -> prompts.Examples:
    """Ours show the brief form. A user's own stand."""
    is_ours = examples == prompts.Prompts.revise_examples
    return prompts.SHORT_EXAMPLES if form == "short" and is_ours else examples


def fault_in(form: AnswerForm, fields: Mapping[str, Any]) -> str:
    """What keeps a reply's `result` from being valid."""
    try:
        parts_of(form, fields)
    except ValidationError as error:
        return "; ".join(f"{'.'.join(map(str, ['result', *e['loc']]))}: {e['msg']}" for e in error.errors()[:5])
    return ""


def parts_of(form: AnswerForm, fields: Mapping[str, Any]) -> Any:
    """The keys that the form adds to an attempt."""
    if isinstance(form, type):
        valid: BaseModel = form.model_validate_json(json.dumps(fields.get("result"), default=str))
        return {"structured_response": valid.model_dump(mode="json", by_alias=True)}
    if form == "short":
        return {"short_answer": without_markers(as_text(fields.get("short_answer")), range(1000)).strip() or None}
    return {}
