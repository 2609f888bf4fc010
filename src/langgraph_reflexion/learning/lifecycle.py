"""The life of a lesson: candidate, active, retired. Callers hold a write transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ..core.sameness import same_text, without_spacing
from ..memory.records import Event, Lesson, now
from ..memory.removals import removal_key
from ..memory.store import Store

TASK_CHARS = 1_000
"""How much of its task a lesson keeps."""
_TRIAL = timedelta(days=30)
_MAX_EVIDENCE = 50
_MAX_TOGETHER = 5
STATUS_CHANGES = frozenset(
    ["proposed", "added", "added again", "activated", "approved", "retired", "restored", "on trial again", "purged"]
)
"""The actions in a lesson's history that set its status."""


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
        twin = next(
            (old for old in with_text(self.store, lesson.task_type, lesson.text) if old.status != "retired"), None
        )
        if twin is None:
            return self._enter(self.activate(lesson, "added"))
        return self.activate(
            twin,
            "added again",
            tags=sorted({*twin.tags, *lesson.tags}),
            supersedes=sorted({*twin.supersedes, *lesson.supersedes} - {twin.id}),
            expires_at=lesson.expires_at,
            is_comment=False,
        )

    def propose(self, lesson: Lesson) -> Lesson:
        """A model's lesson is a candidate, unless it is known. Meeting it again adds evidence but earns no credit."""
        known = self._known(lesson)
        if known is None:
            return self._enter(self.change(lesson, "proposed", trial_ends_at=None if self.review else now() + _TRIAL))
        evidence = list(dict.fromkeys([*known.evidence, *lesson.evidence]))
        # What a person approved must not change behind their back.
        is_frozen = known.status == "retired" or (self.review and known.status == "active")
        # Words that two tasks got alike are not the answer to either.
        is_general = bool(known.feedback or known.is_comment) and not same_text(known.task, lesson.task)
        return self.change(
            known,
            "met again",
            evidence=evidence[:1] + evidence[1:][1 - _MAX_EVIDENCE :],
            example=known.example or (None if is_frozen else lesson.example),
            on_hold=known.on_hold and lesson.on_hold and not is_general,
        )

    def _known(self, lesson: Lesson) -> Lesson | None:
        """The same text, or the same rule from the evaluator. A missed duplicate costs a line; a wrong merge, a rule."""
        # One failed wording is no verdict on the evaluator's rule, so another may have its trial.
        same_rule = (
            old
            for old in self.store.like_feedback(lesson)
            if is_same(old.feedback, lesson.feedback) and old.reason != "unconfirmed"
        )
        twins = with_text(self.store, lesson.task_type, lesson.text)
        others = (old for old in [*twins, *same_rule] if old.id not in lesson.supersedes)
        return min(others, key=lambda old: ("active", "candidate", "retired").index(old.status), default=None)

    def join(self, ids: Sequence[str]) -> None:
        """Have the lessons that one task needed recalled and tried together."""
        found = (self.store.find(lesson_id) for lesson_id in dict.fromkeys(reversed(ids)))
        live = [x for x in found if x and x.status != "retired" and not x.on_hold and not x.is_comment]
        group = [x for x in live if x.evidence and x.task_type == live[0].task_type][:_MAX_TOGETHER]
        for lesson in group if len(group) > 1 else ():
            others = sorted(x.id for x in group if x is not lesson)
            if others != lesson.together:
                self.change(lesson, "joined", ", ".join(others), together=others)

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
        if lesson.reason in {"harmful", "unconfirmed"}:
            lesson = lesson.model_copy(update={"credit": {}, "silence": {}, "restored_at": now()})
        restored = self.change(lesson, "restored", status="active", reason=None, expires_at=expires_at)
        return self._enter(restored, protect=True)

    def put_on_trial_again(self, lesson: Lesson) -> None:
        self.change(lesson, "on trial again", status="candidate", reason=None, trial_ends_at=now() + _TRIAL)

    def purge(self, lesson: Lesson) -> Lesson:
        """Leave only a marker, and a history with no details."""
        history = [event.model_copy(update={"detail": ""}) for event in self.store.history(lesson.id)]
        blank: dict[str, object] = {
            "text": "",
            "task": "",
            "feedback": "",
            "example": None,
            "tags": [],
            "drawn_from": [],
        }
        marker = lesson.model_copy(update={**blank, "status": "retired", "reason": "purged", "updated_at": now()})
        self.store.drop_history(lesson.id)
        self.store.drop_vectors(lesson.id)
        return self.store.save(marker, *history, Event(at=marker.updated_at, action="purged"))

    def is_a_persons(self, lesson: Lesson) -> bool:
        return any(event.action.startswith("added") for event in self.store.changes(lesson.id))

    def remove(self, lesson: Lesson) -> None:
        """As if it had never been learned: what it replaced comes back."""
        for old in filter(None, map(self.store.find, lesson.supersedes)):
            if old.reason == "superseded":
                self.restore(old)
        self.store.delete(lesson)
        self.store.removals.add(removal_key(lesson.id))

    def drop_evidence(self, lesson: Lesson, run_id: str) -> bool:
        """Take a run, and its words, out of a lesson. False, with nothing changed, if it cannot stand without them."""
        rest = [other for other in lesson.evidence if other != run_id]
        fields: dict[str, Any] = {"evidence": rest, "example": None}
        if not self.is_a_persons(lesson):
            if not rest or (run_id in lesson.drawn_from and not lesson.feedback):
                return False
            if run_id in lesson.drawn_from:
                fields["text"] = lesson.feedback
        if lesson.evidence[:1] == [run_id]:
            fields |= {"task": "", "tags": []}
        self.change(
            lesson, "lost a run", drawn_from=[other for other in lesson.drawn_from if other != run_id], **fields
        )
        return True

    def expire(self) -> None:
        for lesson in self.store.due():
            self.retire(lesson, "expired" if lesson.expires_at and lesson.expires_at <= now() else "unconfirmed")

    def _enter(self, lesson: Lesson, protect: bool = False) -> Lesson:
        """Make room for one more lesson, and give it as it then stands."""
        self.expire()
        excess = 0 if self.capacity is None else self.store.counts(["live"])[0] - self.capacity
        if excess > 0:
            weakest = [old for old in self.store.least_valuable(excess + 1) if not (protect and old.id == lesson.id)]
            for old in weakest[:excess]:
                self.retire(old, "over capacity")
        return self.store.get(lesson.id)


def with_text(store: Store, task_type: str | None, text: str) -> list[Lesson]:
    return [lesson for lesson in store.like_text(task_type, text) if is_same(lesson.text, text)]


def is_same(first: str, second: str) -> bool:
    """Apart from spacing, the last stop and the case of the first letter. "MB" is not "Mb"."""
    a, b = (without_spacing(text).rstrip(".!") for text in (first, second))
    return a[:1].casefold() + a[1:] == b[:1].casefold() + b[1:]
