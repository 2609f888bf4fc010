"""One namespace: its lessons, with its examples and runs beside them. Callers hold the transaction."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager

from ..core.errors import ConfigError
from .database import TABLES_BY_NAMESPACE, Database
from .journal import Episodes, Outcomes
from .records import Episode, Event, Lesson, now
from .removals import Removals
from .shelf import ExampleShelf, Shelf, key_of, parsed, text_key
from .task_records import TaskRecords
from .terms import specific_terms

_PARTS = ("", ":examples", ":open", ":reviewed")
"""What follows a namespace's name in the column `ns`."""


def namespaces_in(database: Database, tables: Sequence[str] = TABLES_BY_NAMESPACE) -> list[str]:
    stored = {ns for table in tables for (ns,) in database.run(f"SELECT DISTINCT ns FROM {table}")}
    return sorted({json.JSONDecoder().raw_decode(ns)[0] for ns in stored})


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

    def reading(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    def writing(self) -> AbstractContextManager[None]:
        return self.db.transaction(writing=self.ns)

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
        """Those of a task type whose text is the same but for case and spacing."""
        return self.select("AND text_key = ?", text_key(task_type, text))

    def like_feedback(self, lesson: Lesson) -> list[Lesson]:
        key = text_key(lesson.task_type, lesson.feedback)
        return self.select("AND feedback_key = ? LIMIT 40", key) if key else []

    def mentioning(self, run_id: str) -> list[Lesson]:
        """The lessons that rest on a run, or were written from it. It reads every row, as the episode may be gone."""
        found = self.select("AND replace(data, ?, '') != data", json.dumps(run_id, ensure_ascii=False))
        return [lesson for lesson in found if run_id in lesson.evidence or run_id in lesson.drawn_from]

    def due(self) -> list[Lesson]:
        return self.select("AND due_at <= ?", now().timestamp())

    def least_valuable(self, limit: int) -> list[Lesson]:
        return self.select("AND status IN ('active', 'candidate') ORDER BY value, seq LIMIT ?", limit)

    def with_outcomes(self) -> list[Lesson]:
        return self.select("AND outcomes > 0 ORDER BY seq")

    def save(self, lesson: Lesson, *events: Event) -> Lesson:
        """Write a lesson and the events that explain it."""
        deadlines = [lesson.expires_at, lesson.trial_ends_at if lesson.status == "candidate" else None]
        judged = sum(tally.uses + tally.withheld for tally in lesson.credit.values())
        self._put(
            lesson,
            text_key=text_key(lesson.task_type, lesson.text),
            feedback_key=text_key(lesson.task_type, lesson.feedback),
            value=0 if lesson.on_hold else lesson.confidence + 0.1 * (lesson.status == "active"),
            outcomes=judged + lesson.unjudged.shown,
            due_at=min((at.timestamp() for at in deadlines if at and lesson.status != "retired"), default=None),
        )
        for event in events:
            sql = "INSERT INTO reflexion_events (ns, lesson_id, data) VALUES (?, ?, ?)"
            self.db.run(sql, self.ns, lesson.id, event.model_dump_json())
        return lesson

    def delete(self, item: Lesson) -> None:
        super().delete(item)
        self.drop_history(item.id)

    def history(self, lesson_id: str) -> list[Event]:
        sql = "SELECT data FROM reflexion_events WHERE ns = ? AND lesson_id = ? ORDER BY seq"
        return parsed(self.db, Event, self.db.run(sql, self.ns, lesson_id))

    def changes(self, lesson_id: str) -> list[Event]:
        """Its history without the verdict of each run, of which there may be very many."""
        sql = "SELECT data FROM reflexion_events WHERE ns = ? AND lesson_id = ? AND data NOT LIKE ? ORDER BY seq"
        return parsed(self.db, Event, self.db.run(sql, self.ns, lesson_id, '%"detail":"run %'))

    def drop_history(self, lesson_id: str) -> None:
        self.db.run("DELETE FROM reflexion_events WHERE ns = ? AND lesson_id = ?", self.ns, lesson_id)

    def find_run(self, run_id: str) -> Episode | None:
        """Whether it has ended or not."""
        return next(filter(None, (journal.find(run_id) for journal in self.journals)), None)

    def all_runs(self) -> list[Episode]:
        """Oldest first."""
        return sorted((episode for journal in self.journals for episode in journal.all()), key=lambda run: run.at)

    def update_run(self, episode: Episode) -> None:
        """Write it where it stands. If its episode is gone, only a review makes it worth keeping."""
        home = next((journal for journal in self.journals if journal.find(episode.id)), None)
        if home:
            home.save(episode)
        elif episode.reviews:
            self.reviewed_runs.save(episode)

    def erase(self) -> None:
        """Delete every row of the namespace."""
        shelves = (self.ns, self.examples.ns)
        rows = "SELECT seq FROM reflexion_lessons WHERE ns IN (?, ?)"
        for (seq,) in self.db.run(rows, *shelves):
            self.db.index_terms(seq, [])
        if self.db.has_vectors():
            self.db.run(f"DELETE FROM reflexion_vectors WHERE seq IN ({rows})", *shelves)
        for table in TABLES_BY_NAMESPACE:
            for part in _PARTS:
                self.db.run(f"DELETE FROM {table} WHERE ns = ?", self.ns + part)
