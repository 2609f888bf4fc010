"""`recall`: fetch the lessons that bear on the task."""

from typing import Any

from langgraph.errors import GraphBubbleUp

from ...core.errors import ConfigError, describe
from ...core.options import ReflexionOptions
from ...core.text import estimate_tokens
from ...learning.simple import SimpleMemory
from ...runtime import ledger
from ...runtime.steps import Steps, call
from ..stage import Logic
from ..state import State, Update


def recall_logic(memory: Any, options: ReflexionOptions) -> Logic:
    if not isinstance(memory, SimpleMemory) and not hasattr(memory, "recall"):
        raise ConfigError(f"memory must be a Memory, such as Memory('lessons.db'), not {type(memory).__name__}.")

    def recall(state: State) -> Steps[Update]:
        task_type, room = state.get("task_type"), options.lesson_tokens
        try:
            if isinstance(memory, SimpleMemory):
                return {"lessons_used": _latest((yield from memory.read(task_type)), room)}
            lessons = yield call(
                memory.recall, state["task"], task_type=task_type, tags=state.get("tags", []), max_tokens=room
            )
        except GraphBubbleUp:
            raise
        except Exception as error:
            ledger.warn(f"The memory could not be read, so this run has no lessons: {describe(error)}")
            return {}
        used = []
        room -= sum(estimate_tokens(" ".join({lesson.text, lesson.feedback})) for lesson in lessons)
        for lesson in lessons:
            example = (
                lesson.example
                if lesson.example and estimate_tokens(" ".join(lesson.example.values())) <= room
                else None
            )
            used.append(
                {
                    "id": lesson.id,
                    "text": lesson.text,
                    "why": lesson.why,
                    "feedback": lesson.feedback,
                    "example": example,
                }
            )
        return {"lessons_used": used, "lessons_withheld": list(getattr(lessons, "withheld", ()))}

    return recall


def _latest(texts: list[str], room: int) -> list[dict[str, Any]]:
    kept: list[dict[str, Any]] = []
    for text in reversed(texts):
        if (room := room - estimate_tokens(text)) < 0:
            ledger.warn(f"Only the latest {len(kept)} of {len(texts)} stored lessons fit in lesson_tokens.")
            break
        kept.append({"id": None, "text": text, "why": "stored under this key", "feedback": "", "example": None})
    return kept[::-1]
