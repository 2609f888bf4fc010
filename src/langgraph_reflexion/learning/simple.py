"""The simple memory: lists of lessons under a key, with no life cycle."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core.records import ShownLesson
from ..core.text import estimate_tokens
from ..runtime import ledger
from ..runtime.steps import Steps, call

_DEFAULT_KEY = "reflexion"


class InMemoryKV:
    """A dict to pass as `memory_get=kv.get, memory_set=kv.set`."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def set(self, key: str, value: Any) -> None:
        self._values[key] = value


@dataclass(frozen=True)
class SimpleMemory:
    get: Callable[[str], Any]
    put: Callable[[str, list[str]], Any]

    def read(self, task_type: str | None) -> Steps[list[str]]:
        stored = yield call(self.get, task_type or _DEFAULT_KEY)
        if not isinstance(stored, list | tuple | None):
            raise TypeError(f"memory_get must return a list of strings or None, not {type(stored).__name__}")
        return [str(text) for text in stored or ()]

    def recall(self, task_type: str | None, room: int) -> Steps[list[ShownLesson]]:
        texts = yield from self.read(task_type)
        kept: list[ShownLesson] = []
        for text in reversed(texts):
            if (room := room - estimate_tokens(text)) < 0:
                ledger.warn(f"Only the latest {len(kept)} of {len(texts)} stored lessons fit in lesson_tokens.")
                break
            kept.append({"id": None, "text": text, "why": "stored under this key", "feedback": "", "example": None})
        return kept[::-1]

    def append(self, task_type: str | None, texts: list[str]) -> Steps[None]:
        known = (yield from self.read(task_type)) if texts else []
        if fresh := [text for text in dict.fromkeys(texts) if text not in known]:
            yield call(self.put, task_type or _DEFAULT_KEY, [*known, *fresh])
