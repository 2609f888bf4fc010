"""Checking what users pass to a memory."""

from collections.abc import Iterable
from datetime import date, datetime, time
from typing import get_args

from ..core import limits
from ..core.errors import ConfigError
from ..core.labels import check_label, check_tags
from ..core.text import storable
from ..memory.records import Kind, Lesson
from .lifecycle import new_lesson

Moment = datetime | date | str | float


def checked_text(name: str, text: object, limit: int) -> str:
    if not isinstance(text, str) or not text.strip():
        raise ConfigError(f"{name} needs some text, not {text!r:.60}.")
    if len(text) > limit:
        raise ConfigError(f"{name} has {len(text):,} characters; the limit is {limit:,}.")
    return storable(text)


def checked_task(task: object) -> str:
    if not isinstance(task, str):
        raise ConfigError(f"The task must be a string, not {type(task).__name__}.")
    return task


def checked_lesson(text: str, kind: str, task_type: str | None, tags: Iterable[str], **fields: object) -> Lesson:
    if kind not in get_args(Kind):
        raise ConfigError(f"kind must be semantic or procedural, not {kind!r}.")
    labels = {"task_type": check_label("task_type", task_type), "tags": check_tags(tags)}
    return new_lesson(text=checked_text("A lesson", text, limits.LESSON_CHARS).strip(), kind=kind, **labels, **fields)


def checked_person(by: object) -> str | None:
    if by is not None and not (check_label("by", by) or "").strip():
        raise ConfigError("by must be a person's name or id, or None.")
    return check_label("by", by)


def checked_namespace(namespace: str) -> str:
    if check_label("namespace", namespace) is None and namespace != "":
        raise ConfigError("namespace must be a string.")
    return namespace


def checked_run_id(run_id: object) -> str:
    label = check_label("run_id", run_id)
    if not label:
        raise ConfigError("This needs a run_id: the one in the run's result.")
    return label


def checked_verdict(passed: object) -> bool:
    if not isinstance(passed, bool):
        raise ConfigError(f"passed must be True or False, not {passed!r:.60}.")
    return passed


def ids_of(ids: Iterable[str | Lesson]) -> list[str]:
    return [ids] if isinstance(ids, str) else [item.id if isinstance(item, Lesson) else item for item in ids]


def moment_of(name: str, value: Moment | None) -> datetime | None:
    """A time without a zone is local time."""
    try:
        if isinstance(value, bool):
            raise ValueError
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        elif isinstance(value, int | float):
            value = datetime.fromtimestamp(value)
        elif isinstance(value, date) and not isinstance(value, datetime):
            value = datetime.combine(value, time())
        return None if value is None else value.astimezone()
    except (ValueError, OverflowError, OSError, AttributeError):
        raise ConfigError(f"{name} must be a datetime or an ISO date such as 2030-01-31, not {value!r}.") from None
