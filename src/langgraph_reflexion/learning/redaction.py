"""A user's `redact` function, applied to every text on its way into a memory."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..core import limits
from ..core.errors import StoreError
from ..core.files import load_json
from ..core.records import LearnedLesson, ToolUse
from ..core.secrets import redact as without_secrets
from ..core.text import shorten, storable
from ..memory.records import Record
from .attempts import ErrorFix

R = TypeVar("R", bound=Record)
_TEXT_FIELDS = frozenset(
    """task context answer text feedback reflections summary example comment correction rejects review
    reviews""".split()  # noqa: SIM905
)
"""The fields of any record that hold what people or models wrote, besides tags and tool calls."""


@dataclass(frozen=True)
class Redactor:
    function: Callable[[str], str] | None

    def text(self, text: str) -> str:
        """If the function fails, nothing is stored. Its error is not quoted, as that may hold the text."""
        if self.function is None or not text:
            return text
        try:
            redacted = self.function(text)
        except Exception as error:
            raise StoreError(f"The memory's redact function raised {type(error).__name__}.") from error
        if not isinstance(redacted, str):
            raise StoreError(f"The memory's redact function must return a string, not {type(redacted).__name__}.")
        return storable(redacted)

    def lesson_text(self, text: str) -> str:
        """A mask may be longer than what it hides."""
        return shorten(self.text(text), limits.LESSON_CHARS)

    def learned(self, lessons: Sequence[LearnedLesson], fixes: Iterable[ErrorFix]) -> list[LearnedLesson]:
        """A swap from inside a private word is dropped: the function would not know that part of it."""
        private = {fix.lesson() for fix in fixes if self.function and fix.lesson() != self._fix(fix).lesson()}
        return [
            lesson
            | {"text": self.lesson_text(without_secrets(lesson["text"])), "feedback": self.text(lesson["feedback"])}
            for lesson in lessons
            if lesson["text"] not in private
        ]

    def _fix(self, fix: ErrorFix) -> ErrorFix:
        return ErrorFix(self.text(fix.before), self.text(fix.error), self.text(fix.after))

    def tags(self, tags: Sequence[str]) -> list[str]:
        redacted = (shorten(self.text(tag), limits.LABEL_CHARS) for tag in tags)
        return list(dict.fromkeys(filter(None, redacted)))

    def steps(self, steps: Sequence[ToolUse]) -> list[ToolUse]:
        return [self._step(step) for step in steps] if self.function else list(steps)

    def record(self, record: R) -> R:
        """For one that was made elsewhere."""
        if self.function is None:
            return record
        fields: dict[str, object] = {}
        for name, value in record:
            if name == "tags":
                fields[name] = self.tags(value)
            elif name in {"steps", "detours"}:
                fields[name] = self.steps(value)
            elif name == "text":
                fields[name] = self.lesson_text(value)
            elif name in _TEXT_FIELDS:
                fields[name] = self._strings_in(value)
        return record.model_copy(update=fields)

    def _step(self, step: ToolUse) -> ToolUse:
        redacted: ToolUse = step | {"args": self._json(step["args"]), "result": self.text(step["result"])}
        if "saw" in step:
            redacted["saw"] = self.text(step["saw"])
        return redacted

    def _json(self, text: str) -> str:
        """Value by value, so that it stays JSON and no escape hides a match."""
        try:
            value = load_json(text)
        except ValueError:
            return self.text(text)
        return json.dumps(self._strings_in(value, is_data=True), ensure_ascii=False)

    def _strings_in(self, value: object, is_data: bool = False) -> object:
        """In data, a key or a number can be private too."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Record):
            return self.record(value)
        if isinstance(value, list):
            return [self._strings_in(item, is_data) for item in value]
        if isinstance(value, dict):
            return {self.text(key) if is_data else key: self._strings_in(item, is_data) for key, item in value.items()}
        if is_data and type(value) in (int, float):
            redacted = self.text(str(value))
            return value if redacted == str(value) else redacted
        return value
