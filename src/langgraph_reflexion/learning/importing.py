"""Merging an export into a memory that may have gone its own way. The caller holds a write transaction.

Records are united, and what either side has removed stays removed. Examples and credit then follow from the records.
"""

from datetime import datetime

from ..core.errors import StoreError
from ..memory.contents import Contents
from ..memory.journal import Episodes
from ..memory.records import Episode, Event, Lesson, SignedReview, TaskRecord
from ..memory.removals import removal_key
from . import undoing
from .crediting import lessons_of, tallied
from .lifecycle import STATUS_CHANGES, with_text
from .redaction import Redactor
from .runs import Runs

_STATUS_FIELDS = ("status", "reason", "expires_at", "trial_ends_at", "is_comment")


class Import:
    def __init__(self, runs: Runs, redactor: Redactor, theirs: Contents) -> None:
        self._runs = runs
        self._store = runs.store
        self._redactor = redactor
        self._theirs = theirs
        self._removals = self._store.removals.all()
        ids = {outcome.run_id for outcome in theirs.outcomes} | {run.id for runs_ in theirs.journals for run in runs_}
        self._new_runs = {run_id for run_id in ids if runs.find(run_id) is None}
        self._known_runs = ids - self._new_runs

    def merge(self) -> int:
        """Returns how many lessons were new or newer."""
        theirs = self._theirs
        self._take_removals()
        known_lessons = {lesson.id for lesson in theirs.lessons if self._store.find(lesson.id)}
        changed = [lesson for lesson in theirs.lessons if self._take_lesson(lesson)]
        self._take_outcomes(known_lessons)
        for record in theirs.task_records:
            self._take_task_record(record)
        for journal, episodes in zip(self._store.journals, theirs.journals, strict=True):
            for episode in episodes:
                self._take_episode(journal, episode)
        for lesson in changed:
            self._tidy(lesson, is_new=lesson.id not in known_lessons)
        return len(changed)

    def _is_removed(self, record_id: str, made_at: datetime) -> bool:
        removed_at = self._removals.get(removal_key(record_id))
        return removed_at is not None and made_at <= removed_at

    def _surviving(self, run_id: str, reviews: list[SignedReview]) -> list[SignedReview]:
        return [review for review in reviews if removal_key(run_id, review.at) not in self._removals]

    def _take_removals(self) -> None:
        ours = self._removals
        news = {key: at for key, at in self._theirs.removals.items() if key not in ours or ours[key] < at}
        if not news:
            return
        self._removals = ours | news
        store = self._store
        made = {outcome.run_id: outcome.at for outcome in store.outcomes.all()}
        made |= {record.id: record.created_at for record in store.task_records.all() if record.source == "seeded"}
        for episode in store.all_runs():
            made.setdefault(episode.id, episode.at)
            reviews = self._surviving(episode.id, episode.reviews)
            if reviews != episode.reviews:
                self._runs.settle(episode.model_copy(update={"reviews": reviews}))
        for record_id, made_at in made.items():
            if self._is_removed(record_id, made_at):
                undoing.remove_run(self._runs, record_id, self._runs.life.purge)
        for lesson in store.all():
            if self._is_removed(lesson.id, lesson.created_at):
                self._runs.life.remove(store.get(lesson.id))
        for key, at in news.items():
            store.removals.add(key, at)

    def _take_lesson(self, theirs: Lesson) -> bool:
        store = self._store
        ours = store.find(theirs.id)
        their_history = self._theirs.histories[theirs.id]
        if self._is_removed(theirs.id, theirs.created_at) or (ours and ours.reason == "purged"):
            return False
        if ours is None:
            store.save(self._redactor.record(theirs), *self._redacted(their_history))
            return True
        if theirs.reason == "purged":
            undoing.purge(self._runs, ours.model_copy(update={"evidence": theirs.evidence}))
            store.drop_history(theirs.id)
            store.save(theirs, *their_history)
            return True
        self._check_same_text(ours, theirs)
        our_history = store.history(ours.id)
        seen = {(event.at, event.action) for event in our_history}
        news = [event for event in their_history if (event.at, event.action) not in seen]
        if not news:
            return False
        merged = self._merged(ours, self._redactor.record(theirs), _sets_status(our_history, news))
        store.drop_history(ours.id)
        store.save(merged, *sorted([*our_history, *self._redacted(news)], key=lambda event: event.at))
        return True

    def _redacted(self, history: list[Event]) -> list[Event]:
        """Only the reason for a retirement is anyone's own words."""
        return [
            event.model_copy(update={"detail": self._redactor.text(event.detail)})
            if event.action == "retired"
            else event
            for event in history
        ]

    def _check_same_text(self, ours: Lesson, theirs: Lesson) -> None:
        """A lesson that loses the run it was written from falls back on the evaluator's words."""
        their_texts = {theirs.text, theirs.feedback}
        if not {ours.text, ours.feedback or ours.text} & {*their_texts, *map(self._redactor.lesson_text, their_texts)}:
            raise StoreError(
                f"Cannot import {self._theirs.files[theirs.id]}: this memory has other text under that id. "
                "An edit is a new lesson: use `add`."
            )

    def _merged(self, ours: Lesson, theirs: Lesson, takes_status: bool) -> Lesson:
        """Its credit is left as it is: that follows from the outcomes."""
        fields: dict[str, object] = {name: getattr(theirs, name) for name in _STATUS_FIELDS} if takes_status else {}
        if takes_status and theirs.restored_at != ours.restored_at:
            fields |= {"credit": {}, "silence": {}, "restored_at": theirs.restored_at}
        for name in ("tags", "supersedes", "together"):
            fields[name] = list(dict.fromkeys([*getattr(ours, name), *getattr(theirs, name)]))
        added = [run_id for run_id in theirs.evidence if run_id not in ours.evidence]
        fields["evidence"] = [*ours.evidence, *added]
        fields["on_hold"] = ours.on_hold and theirs.on_hold
        fields["updated_at"] = max(ours.updated_at, theirs.updated_at)
        if theirs.updated_at > ours.updated_at:
            fields["example"] = theirs.example
        return ours.model_copy(update=fields)

    def _take_outcomes(self, known_lessons: set[str]) -> None:
        """A lesson that is new here has come with its credit."""
        store = self._store
        for outcome in self._theirs.outcomes:
            if self._is_removed(outcome.run_id, outcome.at) or store.outcomes.find(outcome.run_id):
                continue
            store.outcomes.save(outcome)
            for lesson in filter(None, map(store.find, known_lessons.intersection(lessons_of(outcome)))):
                store.save(tallied(lesson, outcome, 1))
            self._runs.examples.rejudge(outcome.shown.examples, may_add_strikes=outcome.passed is False)

    def _take_task_record(self, record: TaskRecord) -> None:
        """That of a run which is already here follows from its episode."""
        if (
            self._is_removed(record.id, record.created_at)
            or removal_key(record.id, record.updated_at) in self._removals
        ):
            return
        ours = self._store.task_records.find(record.id)
        is_new = ours is None and record.id not in self._known_runs
        is_newer_seed = ours is not None and record.source == "seeded" and ours.updated_at < record.updated_at
        if is_new or is_newer_seed:
            self._runs.examples.put(self._redactor.record(record))

    def _take_episode(self, journal: Episodes, theirs: Episode) -> None:
        store = self._store
        if self._is_removed(theirs.id, theirs.at):
            return
        ours = store.find_run(theirs.id)
        has_ended_there = ours is not None and journal is store.episodes and store.open_runs.find(ours.id) is not None
        if ours is None or has_ended_there:
            episode = self._redactor.record(theirs)
            store.open_runs.delete(episode.id)
            journal.save(episode)
        else:
            episode = ours
        merged = self._with_both_sides(episode, ours or episode, theirs)
        is_verdict_new = theirs.id not in self._new_runs and ours is None and theirs.passed is not None
        if merged != episode or has_ended_there or is_verdict_new:
            self._runs.settle(merged)

    def _with_both_sides(self, episode: Episode, ours: Episode, theirs: Episode) -> Episode:
        """An episode with all that was said about it, here and there."""
        reviews = {review.at: review for review in ours.reviews}
        for review in theirs.reviews:
            if review.at not in reviews:
                said = self._redactor.record(review)
                is_purged = not episode.task and bool(theirs.task)
                reviews[review.at] = said.model_copy(update={"comment": "", "correction": None}) if is_purged else said
        learned = [*ours.lessons_learned, *filter(self._store.find, theirs.lessons_learned)]
        fields: dict[str, object] = {"reviews": self._surviving(episode.id, [reviews[at] for at in sorted(reviews)])}
        if fields["reviews"] != episode.reviews or episode is not ours:
            fields["lessons_learned"] = list(dict.fromkeys(learned))
        if episode.checked is None and theirs.checked is not None:
            fields |= {"checked": theirs.checked, "checked_first": theirs.checked_first}
        return episode.model_copy(update=fields)

    def _tidy(self, theirs: Lesson, is_new: bool) -> None:
        """It may rest on a run that was forgotten here, or repeat a lesson that was learned here too."""
        store = self._store
        life = self._runs.life
        for run_id in dict.fromkeys([*theirs.evidence, *theirs.drawn_from]):
            lesson = store.find(theirs.id)
            is_gone = removal_key(run_id) in self._removals and self._runs.find(run_id) is None
            if lesson and lesson.text and is_gone and not life.drop_evidence(lesson, run_id):
                life.purge(lesson)
        lesson = store.find(theirs.id)
        if lesson is None or lesson.status == "retired" or not is_new:
            return
        for twin in with_text(store, lesson.task_type, lesson.text):
            if twin.id != lesson.id and twin.status != "retired" and twin.id not in self._theirs.histories:
                is_better = (lesson.status, twin.status) == ("active", "candidate")
                loser, winner = (twin, lesson) if is_better else (lesson, twin)
                life.retire(loser, "superseded", f"by {winner.id}")
                return


def _sets_status(our_history: list[Event], their_news: list[Event]) -> bool:
    """The later change of status stands, but a trial won there does not undo a retirement here."""
    theirs = [event for event in their_news if event.action in STATUS_CHANGES]
    ours = [event for event in our_history if event.action in STATUS_CHANGES]
    if not theirs or not ours:
        return bool(theirs)
    if ours[-1].action == "retired" and all(event.action == "activated" for event in theirs):
        return False
    return theirs[-1].at > ours[-1].at
