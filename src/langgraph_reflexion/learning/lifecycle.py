"""The life of a lesson: candidate, active, retired. Callers hold a write transaction."""

import math
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ..core.text import shorten, words
from ..memory.records import Event, Lesson, Outcome, Tally, now
from ..memory.store import Store
from ..memory.terms import specific_terms
from .quality import contradict, restates

TASK_CHARS = 1_000
"""How much of its task a lesson keeps."""
_TRIAL = timedelta(days=30)
_FAILED_TRIALS = 3
_MAX_EVIDENCE = 50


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
        twin = next((old for old in self.store.same_text(lesson) if old.status != "retired"), None)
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
        )

    def _known(self, lesson: Lesson) -> Lesson | None:
        def same_rule(old: Lesson) -> bool:
            # One failed wording is no verdict on the evaluator's rule, so another may have its trial.
            related = specific_terms(lesson.text) & specific_terms(f"{old.text} {old.feedback}")
            return bool(related) and old.reason != "unconfirmed" and not contradict(old.text, lesson.text)

        wording = specific_terms(lesson.text)
        near = (
            old
            for old in self.store.recent(lesson.task_type)
            if 2 * len(wording & specific_terms(old.text)) > len(wording)
        )
        matches = [
            *self.store.same_text(lesson),
            *filter(same_rule, self.store.same_feedback(lesson)),
            *(old for old in near if restates(old.text, lesson.text)),
        ]
        others = (old for old in matches if old.id not in lesson.supersedes)
        return min(others, key=lambda old: ("active", "candidate", "retired").index(old.status), default=None)

    def activate(self, lesson: Lesson, action: str, detail: str = "", **fields: Any) -> Lesson:
        lesson = self.change(lesson, action, detail, status="active", reason=None, trial_ends_at=None, **fields)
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

    def record(self, outcome: Outcome, used: Collection[str], withheld: Collection[str], task: str = "") -> bool:
        """Credit a run's lessons with its first-attempt verdict. False if the run was counted before."""
        lessons = [self.store.get(lesson_id) for lesson_id in dict.fromkeys([*used, *withheld])]
        types = {lesson.task_type for lesson in lessons}
        if outcome.task_type is None and len(types) == 1 and not task:
            outcome = outcome.model_copy(update={"task_type": types.pop()})
        if not self.store.add_outcome(outcome):
            return False
        for lesson in lessons:
            self._credit(self.store.get(lesson.id), outcome, lesson.id in used, task)
        return True

    def _credit(self, lesson: Lesson, outcome: Outcome, was_shown: bool, task: str) -> None:
        is_own_task = outcome.run_id in lesson.evidence[:1] or (
            task and words(shorten(task, TASK_CHARS)) == words(lesson.task)
        )
        if lesson.status == "candidate" and outcome.passed and is_own_task:
            return  # It carries this very task's answer as its example, so the pass shows nothing.
        task_type = outcome.task_type or lesson.task_type or ""
        counter = ("" if was_shown else "withheld_") + ("passes" if outcome.passed else "failures")
        tally = Tally.total([lesson.credit.get(task_type, Tally()), Tally(**{counter: 1})])
        action = ("passed" if outcome.passed else "failed") + ("" if was_shown else " without it")
        lesson = self.change(lesson, action, f"run {outcome.run_id}", credit={**lesson.credit, task_type: tally})
        if lesson.status == "candidate" and lesson.passes and not self.review:
            self.activate(lesson, "activated", f"by run {outcome.run_id}")
        elif lesson.status == "candidate" and lesson.failures >= _FAILED_TRIALS and not lesson.passes:
            self.retire(lesson, "unconfirmed")
        elif lesson.status == "active" and self.does_harm(
            lesson, [lesson.task_type] if lesson.task_type else lesson.credit
        ):
            self.retire(lesson, "harmful")

    def does_harm(self, lesson: Lesson, task_types: Collection[str]) -> bool:
        """Whether first attempts at these task types go clearly worse with the lesson than without it."""
        tally = Tally.total(lesson.credit.get(name, Tally()) for name in task_types)
        if self.holdout or tally.withheld:
            return _is_worse(tally, tally.withheld_passes, tally.withheld, least=12, z=1.4)
        if tally.uses < 20:
            return False
        # Runs without it may just have been easier ones, so this comparison needs far stronger evidence.
        passes, runs = (
            sum(self.store.counts([f"{what}:{name}" for name in task_types])) for what in ("passes", "runs")
        )
        return _is_worse(
            tally, min(max(passes - tally.passes, 0), runs - tally.uses), runs - tally.uses, least=20, z=3.3
        )


def _is_worse(tally: Tally, other_passes: int, other_runs: int, least: int, z: float) -> bool:
    """A one-sided test of two rates. The gap must also be large, or repeated testing would retire every useless lesson."""
    if min(tally.uses, other_runs) < least:
        return False
    gap = other_passes / other_runs - tally.passes / tally.uses
    pooled = (tally.passes + other_passes) / (tally.uses + other_runs)
    return gap >= 0.15 and gap >= z * math.sqrt(pooled * (1 - pooled) * (1 / tally.uses + 1 / other_runs))
