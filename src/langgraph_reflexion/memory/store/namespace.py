"""One namespace: its lessons, with its examples and runs beside them. Callers hold the transaction."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime

from ...core.errors import ConfigError
from .database import Database
from .journal import Episodes, Outcomes
from .keys import Keys, Links, key_of, microseconds, owner_of
from .records import Episode, Event, Lesson, now
from .removals import Removals
from .schema import TABLES_BY_NAMESPACE
from .shelf import ExampleShelf, Shelf, parsed, text_key
from .task_records import TaskRecords
from .terms import specific_terms

_NS_SUFFIXES = ("", ":examples", ":open", ":reviewed", ":lessons", ":seeds", ":logs")
"""What follows a namespace's name in the column `ns`."""
_ACTIVE_BONUS = 0.1
_ROUTINE_ACTIONS = ("met again", "confirmed", "lost a run")


def namespaces_in(database: Database, tables: Sequence[str] = TABLES_BY_NAMESPACE) -> list[str]:
    stored = {ns for table in tables for (ns,) in database.run(f"SELECT DISTINCT ns FROM {table}")}
    names = set()
    for ns in stored:
        name, _suffix_start = json.JSONDecoder().raw_decode(ns)
        names.add(name)
    return sorted(names)


class Store(Shelf[Lesson]):
    model = Lesson

    def __init__(self, database: Database, namespace: str) -> None:
        # As JSON, a name is ASCII whatever it holds, and with a suffix it can be no other namespace's.
        super().__init__(database, json.dumps(namespace), key_of(namespace)[:10])
        self.namespace = namespace
        self.examples = ExampleShelf(database, f"{self.ns}:examples", key_of(namespace, "examples")[:10])
        self.task_records = TaskRecords(database, self.ns)
        self.episodes = Episodes(database, self.ns)
        self.open_runs = Episodes(database, f"{self.ns}:open")
        """Runs that have begun and not ended, so that feedback on them has somewhere to go."""
        self.reviewed_runs = Episodes(database, f"{self.ns}:reviewed")
        """Runs past `max_episodes` that a person judged. They stay, so that this can be seen and reverted."""
        self.journals = (self.episodes, self.open_runs, self.reviewed_runs)
        self.outcomes = Outcomes(database, self.ns)
        self.removals = Removals(database, self.ns)
        self.links = Links(database, f"{self.ns}:lessons")
        self.logs_read = Keys(database, f"{self.ns}:logs")
        """A digest of each logged conversation that has been learned from, even if its run has gone since."""
        self.erasures = Keys(database, key_of(namespace, "erasures"))
        """The time of each `erase`, by which long work knows that it must store no more."""
        self._called_off = Keys(database, key_of(namespace))

    def reading(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    def writing(self, is_bulk: bool = False) -> AbstractContextManager[None]:
        return self.db.transaction(writing=self.ns, is_bulk=is_bulk)

    def terms(self, item: Lesson) -> frozenset[str]:
        return specific_terms(" ".join([item.text, item.feedback, item.task, *item.tags]))

    def embeddable(self, item: Lesson) -> str:
        return f"{item.text}\n{item.task}".strip()

    def get(self, lesson_id: str) -> Lesson:
        lesson = self.find(lesson_id)
        if lesson is None:
            raise ConfigError(f"There is no lesson {lesson_id!r:.60} in this memory.")
        return lesson

    def like_text(self, task_type: str | None, text: str) -> list[Lesson]:
        """The lessons of a task type whose text is the same but for case, spacing and a final stop."""
        return self.select("AND text_key = ?", text_key(task_type, text))

    def like_feedback(self, lesson: Lesson) -> list[Lesson]:
        """The lessons of the same task type that came from the same feedback as this one."""
        key = text_key(lesson.task_type, lesson.feedback)
        return self.select("AND feedback_key = ? LIMIT 40", key) if key else []

    def pinned(self, task_type: str | None) -> list[Lesson]:
        """The active, pinned lessons of a task type or of none, oldest first."""
        lessons = self.select("AND pinned = 1 ORDER BY made_at")
        return [lesson for lesson in lessons if lesson.task_type in (None, task_type) and not lesson.user]

    def of_user(self, user: str) -> list[Lesson]:
        """A user's own lessons that are not retired, oldest first. No search finds them."""
        lessons = self.select("AND owner = ? AND status IN ('active', 'candidate')", owner_of(user))
        return sorted(lessons, key=lambda lesson: lesson.created_at)

    def mentioning(self, run_id: str) -> list[Lesson]:
        """The lessons that rest on a run, were written from it or were contradicted by it, oldest first."""
        return sorted(self.find_each(self.links.naming(run_id)), key=lambda lesson: lesson.created_at)

    def made_since(self, moment: datetime) -> list[Lesson]:
        return self.select("AND made_at >= ? ORDER BY made_at", microseconds(moment))

    def restorations(self) -> Counter[str]:
        """How often each lesson has been restored, by id."""
        sql = "SELECT lesson_id FROM reflexion_events WHERE ns = ? AND is_routine = 0 AND data LIKE ?"
        return Counter(lesson_id for (lesson_id,) in self.db.run(sql, self.ns, '%"action":"restored"%'))

    def due(self) -> list[Lesson]:
        """The lessons that have expired or whose trial has run out, and are not retired yet."""
        return self.select("AND due_at <= ?", now().timestamp())

    def least_valuable(self, limit: int) -> list[Lesson]:
        return self.select("AND status IN ('active', 'candidate') ORDER BY value, seq LIMIT ?", limit)

    def with_outcomes(self) -> list[Lesson]:
        return self.select("AND outcomes > 0 ORDER BY seq")

    def save(self, lesson: Lesson, *events: Event) -> Lesson:
        """Write a lesson and the events that explain it."""
        judged = sum(tally.uses + tally.withheld for tally in lesson.credit.values())
        old = self.find(lesson.id)
        old_run_ids = old.run_ids if old else set()
        self.links.discard(lesson.id, old_run_ids - lesson.run_ids)
        self.links.add(lesson.id, lesson.run_ids - old_run_ids)
        self._put(
            lesson,
            old,
            pinned=int(lesson.pinned and lesson.status == "active"),
            made_at=microseconds(lesson.created_at),
            text_key=text_key(lesson.task_type, lesson.text),
            feedback_key=text_key(lesson.task_type, lesson.feedback),
            value=_value_of(lesson),
            outcomes=judged + lesson.unjudged.shown,
            due_at=_next_deadline(lesson),
        )
        for event in events:
            is_routine = event.detail.startswith("run ") or event.action in _ROUTINE_ACTIONS
            sql = "INSERT INTO reflexion_events (ns, lesson_id, data, is_routine) VALUES (?, ?, ?, ?)"
            self.db.run(sql, self.ns, lesson.id, event.model_dump_json(), int(is_routine))
        return lesson

    def delete(self, item: Lesson) -> None:
        super().delete(item)
        self.links.discard(item.id, item.run_ids)
        self.drop_history(item.id)

    def history(self, lesson_id: str) -> list[Event]:
        sql = "SELECT data FROM reflexion_events WHERE ns = ? AND lesson_id = ? ORDER BY seq"
        return parsed(self.db, Event, self.db.run(sql, self.ns, lesson_id))

    def changes(self, lesson_id: str) -> list[Event]:
        """A lesson's history without what each run adds to it, of which there may be very much."""
        sql = "SELECT data FROM reflexion_events WHERE ns = ? AND lesson_id = ? AND is_routine = 0 ORDER BY seq"
        return parsed(self.db, Event, self.db.run(sql, self.ns, lesson_id))

    def drop_history(self, lesson_id: str) -> None:
        self.db.run("DELETE FROM reflexion_events WHERE ns = ? AND lesson_id = ?", self.ns, lesson_id)

    def find_run(self, run_id: str) -> Episode | None:
        """Find a run's episode, whether the run has ended or not."""
        for journal in self.journals:
            episode = journal.find(run_id)
            if episode is not None:
                return episode
        return None

    def runs_changed_since(self, moment: datetime) -> list[Episode]:
        """The episodes of every journal that were recorded or reviewed since then, oldest first."""
        episodes = [episode for journal in self.journals for episode in journal.changed_since(moment)]
        return sorted(episodes, key=lambda episode: episode.at)

    def update_run(self, episode: Episode) -> None:
        """Save an episode in the journal that has it. One that was trimmed away is kept only if a person reviewed it."""
        for journal in self.journals:
            if journal.find(episode.id):
                journal.save(episode)
                return
        if episode.reviews:
            self.reviewed_runs.save(episode)

    def call_off(self, run_id: str) -> None:
        """Note that a run was removed, so that its end is not recorded if it is still going. This outlasts `erase`."""
        self._called_off.add(key_of(run_id))

    def is_called_off(self, run_id: str) -> bool:
        return key_of(run_id) in self._called_off and not self.find_run(run_id) and not self.outcomes.find(run_id)

    def is_empty(self) -> bool:
        for table in TABLES_BY_NAMESPACE:
            for suffix in _NS_SUFFIXES:
                if self.db.run(f"SELECT 1 FROM {table} WHERE ns = ? LIMIT 1", self.ns + suffix):
                    return False
        return True

    def erase(self) -> None:
        """Delete every row that has the namespace's name."""
        self.erasures.add(now().isoformat())
        self.erase_indexes()
        self.examples.erase_indexes()
        for table in (*TABLES_BY_NAMESPACE, "reflexion_links", "reflexion_keys"):
            for suffix in _NS_SUFFIXES:
                self.db.run(f"DELETE FROM {table} WHERE ns = ?", self.ns + suffix)


def _value_of(lesson: Lesson) -> float:
    """The number by which lessons are ordered: the highest are recalled first, and the lowest make room first."""
    if lesson.on_hold:
        return 0
    if lesson.status == "active":
        return lesson.confidence + _ACTIVE_BONUS
    return lesson.confidence


def _next_deadline(lesson: Lesson) -> float | None:
    """The Unix time at which a lesson expires or its trial ends, whichever comes first."""
    if lesson.status == "retired":
        return None
    deadlines = [lesson.expires_at]
    if lesson.status == "candidate":
        deadlines.append(lesson.trial_ends_at)
    return min((deadline.timestamp() for deadline in deadlines if deadline), default=None)
