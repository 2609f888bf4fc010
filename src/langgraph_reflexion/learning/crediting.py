"""Keeping each lesson's tallies and status in line with the outcomes of its runs. Callers hold a write transaction."""

from ..memory.records import Lesson, Outcome, Silence, Tally
from .credit import Trial, does_harm, own_types
from .lifecycle import STATUS_CHANGES, Lifecycle

_BY_RUN = "by run "


def lessons_of(outcome: Outcome | None) -> list[str]:
    return [*outcome.shown.lessons, *outcome.shown.withheld] if outcome else []


def tallied(lesson: Lesson, outcome: Outcome | None, step: int) -> Lesson:
    """The lesson with an outcome added to its tallies or, for a `step` of -1, taken from them."""
    if outcome is None or lesson.id not in lessons_of(outcome):
        return lesson
    if lesson.restored_at and outcome.at < lesson.restored_at:
        return lesson
    task_type = outcome.task_type or lesson.task_type or ""
    was_shown = lesson.id in outcome.shown.lessons
    counts: Silence | Tally
    if outcome.passed is None:
        field = "silence"
        counts = lesson.silence.get(task_type, Silence())
        counter = "shown" if was_shown else "withheld"
    else:
        field = "credit"
        counts = lesson.credit.get(task_type, Tally())
        counter = ("" if was_shown else "withheld_") + ("passes" if outcome.passed else "failures")
    counts = counts.model_copy(update={counter: max(getattr(counts, counter) + step, 0)})
    return lesson.model_copy(update={field: {**getattr(lesson, field), task_type: counts}})


def replace_outcome(life: Lifecycle, old: Outcome | None, new: Outcome | None) -> None:
    """Store a run's outcome in place of its earlier one. Either may be None. Its lessons are credited and judged anew."""
    store = life.store
    if new:
        store.outcomes.save(new)
    elif old:
        store.outcomes.delete(old.run_id)
    if old and new and (old.passed, old.shown) == (new.passed, new.shown):
        return
    for lesson_id in dict.fromkeys([*lessons_of(old), *lessons_of(new)]):
        lesson = store.find(lesson_id)  # Read in turn: another lesson of this run may just have superseded it.
        if lesson is None:
            continue
        lesson = store.save(tallied(tallied(lesson, old, -1), new, 1))
        if old and old.passed is not None:
            _reconsider(life, life.change(lesson, "overruled", f"run {old.run_id}"), old.run_id)
            lesson = store.get(lesson_id)
        if new is None:
            continue
        if new.passed is not None:
            action = "passed" if new.passed else "failed"
            suffix = "" if lesson.id in new.shown.lessons else " without it"
            lesson = life.change(lesson, action + suffix, f"run {new.run_id}")
        _judge(life, lesson, new)


def _judge(life: Lifecycle, lesson: Lesson, outcome: Outcome) -> None:
    cause = _BY_RUN + outcome.run_id
    if lesson.status == "candidate":
        finding = Trial.of(life.store, lesson).finding()
        if finding == "proven" and not (life.review or lesson.on_hold):
            life.activate(lesson, "activated", cause)
        elif finding == "lost":
            life.retire(lesson.model_copy(update={"trial_ends_at": None}), "unconfirmed", cause)
    elif lesson.status == "active" and outcome.passed is not None and _is_harmful(life, lesson):
        life.retire(lesson, "harmful", cause)


def _is_harmful(life: Lifecycle, lesson: Lesson) -> bool:
    return does_harm(life.store, lesson, own_types(lesson), bool(life.holdout))


def _reconsider(life: Lifecycle, lesson: Lesson, run_id: str) -> None:
    """A run's verdict is gone. Undo a change of status that rested on it. What a person decided stays."""
    changes = [event for event in life.store.changes(lesson.id) if event.action in STATUS_CHANGES]
    if not changes or _BY_RUN not in changes[-1].detail or lesson.status == "candidate":
        return
    if lesson.reason == "harmful":
        if not _is_harmful(life, lesson):
            life.change(lesson, "restored", status="active", reason=None)
        return
    trial = Trial.of(life.store, lesson)
    if changes[-1].detail.endswith(_BY_RUN + run_id) or (trial.is_randomised and lesson.status == "retired"):
        stands = trial.finding() == ("proven" if lesson.status == "active" else "lost")
        if not stands:
            life.put_on_trial_again(lesson)


def has_lost_its_trial(lesson: Lesson) -> bool:
    """As against one whose time ran out before it had one."""
    return lesson.reason == "unconfirmed" and lesson.trial_ends_at is None
