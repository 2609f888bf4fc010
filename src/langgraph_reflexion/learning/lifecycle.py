"""The life of a lesson: candidate, active, retired. Callers hold a write transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ..core.text import shorten, words
from ..memory.records import Event, Lesson, Outcome, Tally, now
from ..memory.store import Store
from .credit import chance_of_record, does_harm, is_proven, own_types

TASK_CHARS = 1_000
"""How much of its task a lesson keeps."""
_TRIAL = timedelta(days=30)
_FAILED_TRIALS = 3
_LONG_TRIAL = 20
_MAX_EVIDENCE = 50
_MAX_TOGETHER = 5


def new_lesson(**fields: Any) -> Lesson:
    moment = now()
    return Lesson(id=uuid.uuid4().hex[:12], created_at=moment, updated_at=moment, **fields)


@dataclass(frozen=True)
class Lifecycle:
    store: Store
    review: bool
    holdout: float
    capacity: int | None

    def change(self, lesson: Lesson, action: str, detail: str = "", **fields: Any) -> Lesson:
        moment = now()
        changed = lesson.model_copy(update={**fields, "updated_at": moment})
        return self.store.save(changed, Event(at=moment, action=action, detail=detail))

    def add(self, lesson: Lesson) -> Lesson:
        """A person's lesson is active at once, in their own words."""
        twin = next((old for old in self._same_text(lesson) if old.status != "retired"), None)
        if twin is None:
            return self._enter(self.activate(lesson, "added"))
        tags, supersedes = (
            sorted({*twin.tags, *lesson.tags}),
            sorted({*twin.supersedes, *lesson.supersedes} - {twin.id}),
        )
        return self.activate(twin, "added again", tags=tags, supersedes=supersedes, expires_at=lesson.expires_at)

    def propose(self, lesson: Lesson) -> Lesson:
        """A model's lesson is a candidate, unless it is known. Meeting it again adds evidence but earns no credit."""
        known = self._known(lesson)
        if known is None:
            return self._enter(self.change(lesson, "proposed", trial_ends_at=None if self.review else now() + _TRIAL))
        evidence = list(dict.fromkeys([*known.evidence, *lesson.evidence]))
        # What a person approved must not change behind their back.
        is_frozen = known.status == "retired" or (self.review and known.status == "active")
        return self.change(
            known,
            "met again",
            evidence=evidence[:1] + evidence[1:][1 - _MAX_EVIDENCE :],
            example=known.example or (None if is_frozen else lesson.example),
            # Feedback that two tasks got alike is not the answer to either.
            on_hold=known.on_hold and (lesson.on_hold and not (known.feedback and known.task != lesson.task)),
        )

    def _same_text(self, lesson: Lesson) -> list[Lesson]:
        return [old for old in self.store.like_text(lesson) if is_same(old.text, lesson.text)]

    def _known(self, lesson: Lesson) -> Lesson | None:
        """The same text, or the same rule from the evaluator. A missed duplicate costs a line; a wrong merge, a rule."""
        # One failed wording is no verdict on the evaluator's rule, so another may have its trial.
        same_rule = (
            old
            for old in self.store.like_feedback(lesson)
            if is_same(old.feedback, lesson.feedback) and old.reason != "unconfirmed"
        )
        others = (old for old in [*self._same_text(lesson), *same_rule] if old.id not in lesson.supersedes)
        return min(others, key=lambda old: ("active", "candidate", "retired").index(old.status), default=None)

    def join(self, ids: Sequence[str]) -> None:
        """Have the lessons that one task needed recalled and tried together."""
        found = (self.store.find(lesson_id) for lesson_id in dict.fromkeys(reversed(ids)))
        live = [x for x in found if x and x.status != "retired" and not x.on_hold]
        group = [x for x in live if x.evidence and x.task_type == live[0].task_type][:_MAX_TOGETHER]
        for lesson in group if len(group) > 1 else ():
            if (others := sorted(x.id for x in group if x is not lesson)) != lesson.together:
                self.change(lesson, "joined", ", ".join(others), together=others)

    def drop_evidence(self, lesson: Lesson, run_id: str) -> None:
        """A run is forgotten. A lesson that rests on it alone goes too."""
        rest = [other for other in lesson.evidence if other != run_id]
        is_persons = any(event.action.startswith("added") for event in self.store.history(lesson.id))
        if not rest and not is_persons:
            self.purge(lesson)
        else:
            origin = {"task": ""} if lesson.evidence[0] == run_id else {}
            self.change(lesson, "lost a run", evidence=rest, example=None, **origin)
            self.store.drop_traces(lesson.id, vectors=False)

    def activate(self, lesson: Lesson, action: str, detail: str = "", **fields: Any) -> Lesson:
        lesson = self.change(
            lesson, action, detail, status="active", reason=None, trial_ends_at=None, on_hold=False, **fields
        )
        for old in map(self.store.find, lesson.supersedes):
            if old and old.status != "retired":
                self.retire(old, "superseded", f"by {lesson.id}")
        return lesson

    def retire(self, lesson: Lesson, reason: str, detail: str = "") -> Lesson:
        return self.change(lesson, "retired", f"{reason} {detail}".strip(), status="retired", reason=reason)

    def restore(self, lesson: Lesson) -> Lesson:
        """Lift whatever would retire it again at once. The outcomes so far stay in its history."""
        expires_at = lesson.expires_at if lesson.expires_at and lesson.expires_at > now() else None
        credit = {} if lesson.reason in {"harmful", "unconfirmed"} else lesson.credit
        restored = self.change(lesson, "restored", status="active", reason=None, expires_at=expires_at, credit=credit)
        return self._enter(restored, protect=True)

    def purge(self, lesson: Lesson) -> Lesson:
        history = [event.model_copy(update={"detail": ""}) for event in self.store.history(lesson.id)]
        blank_lesson: dict[str, Any] = {"text": "", "task": "", "feedback": "", "example": None, "tags": []}
        marker = self.change(lesson, "purged", status="retired", reason="purged", **blank_lesson)
        self.store.erase_traces(lesson)
        return self.store.save(marker, *history, Event(at=marker.updated_at, action="purged"))

    def expire(self) -> None:
        for lesson in self.store.due():
            self.retire(lesson, "expired" if lesson.expires_at and lesson.expires_at <= now() else "unconfirmed")

    def _enter(self, lesson: Lesson, protect: bool = False) -> Lesson:
        """Make room for one more lesson, and give it as it then stands."""
        self.expire()
        if self.capacity is not None and (excess := self.store.counts(["live"])[0] - self.capacity) > 0:
            weakest = [old for old in self.store.least_valuable(excess + 1) if not (protect and old.id == lesson.id)]
            for old in weakest[:excess]:
                self.retire(old, "over capacity")
        return self.store.get(lesson.id)

    def count(self, outcome: Outcome, task: str = "") -> None:
        """Credit a run's lessons with its first-attempt verdict."""
        self.store.outcomes.save(outcome)
        self.store.count_outcome(outcome)
        for lesson, was_shown in self._involved(outcome):
            is_own_task = outcome.run_id in lesson.evidence[:1] or (
                task and words(shorten(task, TASK_CHARS)) == words(lesson.task)
            )
            if lesson.status == "candidate" and outcome.passed and is_own_task:
                continue  # It comes with this very task's answer as an example, so the pass shows nothing.
            action = ("passed" if outcome.passed else "failed") + ("" if was_shown else " without it")
            self._judge(self._tallied(lesson, outcome, was_shown, 1, action), f"by run {outcome.run_id}")

    def take_back(self, outcome: Outcome) -> None:
        """Undo `count`, and a change of status that this run brought about."""
        self.store.count_outcome(outcome, -1)
        for lesson, was_shown in self._involved(outcome):
            history = self.store.history(lesson.id)
            own = [event.action for event in history if event.detail == f"run {outcome.run_id}"]
            if not own or own[-1] == "overruled":
                continue
            lesson = self._tallied(lesson, outcome, was_shown, -1, "overruled")
            turns = [
                e
                for e in history
                if e.action in {"activated", "approved", "added again", "retired", "restored", "purged"}
            ]
            is_by_run = bool(turns) and turns[-1].detail.endswith(f"by run {outcome.run_id}")
            if is_by_run and lesson.reason == "harmful":
                self.change(lesson, "restored", status="active", reason=None)
            elif is_by_run and lesson.status != "candidate" and not is_proven(self.store, lesson):
                self.change(lesson, "on trial again", status="candidate", reason=None, trial_ends_at=now() + _TRIAL)

    def _involved(self, outcome: Outcome) -> list[tuple[Lesson, bool]]:
        found = map(self.store.find, dict.fromkeys([*outcome.shown.lessons, *outcome.shown.withheld]))
        return [(lesson, lesson.id in outcome.shown.lessons) for lesson in found if lesson]

    def _tallied(self, lesson: Lesson, outcome: Outcome, was_shown: bool, step: int, action: str) -> Lesson:
        lesson = self.store.get(lesson.id)  # Another lesson of this run may just have superseded it.
        task_type = outcome.task_type or lesson.task_type or ""
        counter = ("" if was_shown else "withheld_") + ("passes" if outcome.passed else "failures")
        tally = lesson.credit.get(task_type, Tally())
        tally = tally.model_copy(update={counter: max(getattr(tally, counter) + step, 0)})
        return self.change(lesson, action, f"run {outcome.run_id}", credit={**lesson.credit, task_type: tally})

    def _judge(self, lesson: Lesson, cause: str) -> None:
        if lesson.status == "active" and does_harm(self.store, lesson, own_types(lesson), bool(self.holdout)):
            self.retire(lesson, "harmful", cause)
        if lesson.status != "candidate":
            return
        # While a task's rules are found one at a time, the earlier ones fail through no fault of their own.
        never_passed = not lesson.passes and lesson.failures >= _FAILED_TRIALS + len(lesson.together)
        if is_proven(self.store, lesson):
            if not (self.review or lesson.on_hold):
                self.activate(lesson, "activated", cause)
        elif never_passed or (
            lesson.tally.uses >= _LONG_TRIAL and lesson.failures and chance_of_record(self.store, lesson) > 0.5
        ):
            self.retire(lesson, "unconfirmed", cause)


def is_same(first: str, second: str) -> bool:
    """Apart from spacing, the last stop and the case of the first letter. "MB" is not "Mb"."""
    a, b = (" ".join(text.split()).rstrip(".!") for text in (first, second))
    return a[:1].casefold() + a[1:] == b[:1].casefold() + b[1:]
