"""`learn`: record the episode, credit the recalled lessons, and keep the new ones as candidates. No model is called."""

from typing import Any

from langgraph.errors import GraphBubbleUp

from ...core.errors import describe, redact
from ...core.text import shorten, storable
from ...grounding.citations import without_markers
from ...learning.quality import gives_away
from ...learning.simple import SimpleMemory
from ...runtime import ledger
from ...runtime.steps import Steps, call
from ..stage import Logic
from ..state import State, Update

_EPISODE_CHARS = 2_000


def learn_logic(memory: Any) -> Logic:
    def learn(state: State) -> Steps[Update]:
        lessons = _general(state)
        try:
            if isinstance(memory, SimpleMemory):
                yield from memory.append(state.get("task_type"), [lesson["text"] for lesson in lessons])
            else:
                lessons = yield call(_record, memory, state, lessons)
        except GraphBubbleUp:
            raise
        except Exception as error:
            ledger.warn(f"The memory could not be written, so nothing was learned from this run: {describe(error)}")
            lessons = []
        return {"lessons_learned": lessons}

    return learn


def _general(state: State) -> list[dict[str, Any]]:
    """Now that the right answer is known, drop whatever turns out to have given it away."""
    answer = without_markers(state["current_attempt"]) if state.get("success_achieved") else ""
    lessons = []
    for lesson in state.get("lessons_learned", []):
        text, feedback = ("" if gives_away(lesson[key], answer) else lesson[key] for key in ("text", "feedback"))
        if text or feedback:
            lessons.append({"text": text or feedback, "feedback": feedback})
    return lessons


def _record(memory: Any, state: State, lessons: list[dict[str, Any]]) -> list[dict[str, Any]]:
    # Imported here so that a graph with no memory does not pay for building these models.
    from ...learning.lifecycle import TASK_CHARS, new_lesson
    from ...memory.records import Episode, now

    verdicts, labels = (
        state.get("evaluations", []),
        {"task_type": state.get("task_type"), "tags": state.get("tags", [])},
    )
    task, answer = (redact(storable(state[key])) for key in ("task", "current_attempt"))
    episode = Episode(
        id=state["run_id"],
        at=now(),
        task=shorten(task, _EPISODE_CHARS),
        answer=shorten(answer, _EPISODE_CHARS),
        attempts=len(state.get("attempts", [])),
        passed=verdicts[-1]["passed"] if verdicts else None,
        first_try=verdicts[0]["passed"] if verdicts else None,
        feedback=list(
            dict.fromkeys(shorten(v["feedback"], 500) for v in verdicts if not v["passed"] and v["feedback"])
        )[:5],
        lessons_used=[lesson["id"] for lesson in state.get("lessons_used", [])],
        **labels,
    )
    # A research answer may quote a page, and a page's words must not be carried into other tasks' prompts.
    is_example = episode.passed and not state.get("sources") and len(task) + len(answer) <= _EPISODE_CHARS
    origin = {"task": shorten(task, TASK_CHARS), "example": {"task": task, "answer": answer} if is_example else None}
    candidates = [
        new_lesson(text=redact(x["text"]), feedback=x["feedback"], evidence=[episode.id], **origin, **labels)
        for x in lessons
    ]
    kept = memory._record_run(episode, state.get("lessons_withheld", []), candidates)
    return [lesson.model_dump(include={"id", "text", "feedback", "status"}) for lesson in kept]
