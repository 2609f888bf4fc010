"""Which of the recalled lessons and examples a run is shown."""

import random
import zlib

from ..core.options import ReflexionOptions
from ..core.records import Run, ShownExample, ShownLesson
from ..core.text import estimate_tokens
from ..memory.records import Example, Recall
from .guidance import size_of

LESSONS = 5
_SHARE_UNAIDED = {"trusted": 0.0, "in doubt": 1 / 3, "stepped back": 0.8}
"""A memory that has stepped back still aids some runs, so that it can earn its place again."""


def shown(
    run_id: str, lessons: Recall, nearest: list[Example], trust: str, holdout: float, options: ReflexionOptions
) -> Run:
    """A memory steps back from examples and from what runs taught it, never from a lesson that a person added."""
    is_unaided = zlib.crc32(run_id.encode()) / 2**32 < _SHARE_UNAIDED[trust]
    kept = [lesson for lesson in lessons if not (is_unaided and lesson.evidence)]
    has_examples = options.examples_shown and not is_unaided and not (holdout and random.random() < holdout)
    examples: list[ShownExample] = []
    spares: list[ShownExample] = []
    room = spare_room = options.example_tokens if has_examples else 0
    for x in nearest:
        size = size_of(example := ShownExample(id=x.id, task=x.task, answer=x.answer, steps=x.steps))
        if len(examples) < options.examples_shown and size <= room:
            examples.append(example)
            room -= size
        elif size <= spare_room:
            spares.append(example)
            spare_room -= size
    used = []
    for lesson in kept:
        own = lesson.example if lesson.example and estimate_tokens(" ".join(lesson.example.values())) <= room else None
        used.append(ShownLesson(id=lesson.id, text=lesson.text, why=lesson.why, feedback=lesson.feedback, example=own))
    return {
        "lessons_used": used,
        "lessons_withheld": list(getattr(lessons, "withheld", ())),
        "examples_used": examples,
        "progress": {"spare_examples": spares, "aided": bool(examples) or any(lesson.evidence for lesson in kept)},
    }
