"""The forms of answer that `ReflexionOptions.answer` chooses between: what each asks for, and how it is read."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from ...core import prompts
from ...core.options import AnswerForm, ReflexionOptions
from ...core.schemas import ReviseAnswer, ShortAnswer
from ...grounding.markers import find_markers, replaced
from ...models.answers import answer_text
from ...models.profiles import Profile


def request_for(options: ReflexionOptions, profile: Profile) -> tuple[str, prompts.Examples, type[BaseModel]]:
    """The revisor's instructions, worked examples and schema."""
    form, given = options.answer, profile.prompts(options)
    if isinstance(form, type):
        more = f"\n{prompts.STRUCTURED} {json.dumps(form.model_json_schema(), ensure_ascii=False)}"
        return given.revise + more, given.revise_examples, _with_result(form)
    more = {"long": f"\n{prompts.LONG}", "short": f"\n{prompts.SHORT}"}.get(form, "")
    return given.revise + more, given.revise_examples, ShortAnswer if form == "short" else ReviseAnswer


@cache
def _with_result(form: type[BaseModel]) -> type[BaseModel]:
    return create_model("StructuredAnswer", __base__=ReviseAnswer, __doc__=ReviseAnswer.__doc__, result=(form, ...))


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
        written = answer_text(fields.get("short_answer")).strip()
        markers = (marker for marker in find_markers(written) if marker.stands_free)
        return {"short_answer": replaced(written, dict.fromkeys(markers, "")) or None}
    return {}
