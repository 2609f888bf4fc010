"""One namespace's rows. All SQL that both databases share is here; callers hold the transaction."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from pydantic import ValidationError

from ..core.errors import ConfigError, StoreError
from .database import Database
from .records import Episode, Event, Lesson, Outcome, Record, now
from .terms import specific_terms

R = TypeVar("R", bound=Record)
_RECENT = 40


def searchable(lesson: Lesson) -> frozenset[str]:
    return specific_terms(" ".join([lesson.text, lesson.feedback, lesson.task, *lesson.tags]))


def _key(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _text_key(task_type: str | None, text: str) -> str:
    return _key(task_type, " ".join(text.casefold().split()).rstrip(".!")) if text else ""


class Store:
    def __init__(self, database: Database, namespace: str) -> None:
        self.db = database
        self.ns = json.dumps(namespace)  # ASCII whatever it holds, and distinct for distinct names.
        self.prefix = _key(namespace)[:10]
        """Goes before each indexed term, so that one namespace's lessons never crowd out another's."""

    def reading(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    def writing(self) -> AbstractContextManager[None]:
        return self.db.transaction(writing=self.ns)

    def _parse(self, model: type[R], rows: Iterable[tuple[Any, ...]]) -> list[R]:
        try:
            return [model.model_validate_json(row[0]) for row in rows]
        except ValidationError as error:
            raise StoreError(
                f"The memory at {self.db.name} holds a damaged record: {error.errors()[0]['msg']}"
            ) from None

    # Lessons

    def _lessons(self, condition: str, *values: Any) -> list[Lesson]:
        return self._parse(
            Lesson, self.db.run(f"SELECT data FROM reflexion_lessons WHERE ns = ? {condition}", self.ns, *values)
        )

    def find(self, lesson_id: str) -> Lesson | None:
        is_id = isinstance(lesson_id, str) and lesson_id.isprintable()
        return next(iter(self._lessons("AND id = ?", lesson_id)), None) if is_id else None

    def get(self, lesson_id: str) -> Lesson:
        if (lesson := self.find(lesson_id)) is None:
            raise ConfigError(f"There is no lesson {lesson_id!r:.60} in this memory.")
        return lesson

    def lessons(self, status: str | None = None) -> list[Lesson]:
        return self._lessons("AND status = ? ORDER BY seq", status) if status else self._lessons("ORDER BY seq")

    def numbered(self, seqs: Iterable[int]) -> dict[int, Lesson]:
        sql = f"SELECT data, seq, ns FROM reflexion_lessons WHERE seq IN ({', '.join(str(int(s)) for s in [0, *seqs])})"
        rows = [row for row in self.db.run(sql) if row[2] == self.ns]
        return dict(zip((row[1] for row in rows), self._parse(Lesson, rows), strict=True))

    def after(self, seq: int, limit: int) -> dict[int, Lesson]:
        sql = "SELECT seq FROM reflexion_lessons WHERE ns = ? AND seq > ? ORDER BY seq LIMIT ?"
        return dict(sorted(self.numbered(row[0] for row in self.db.run(sql, self.ns, seq, limit)).items()))

    def best_of(self, task_type: str, status: str, limit: int) -> list[Lesson]:
        return self._lessons(
            "AND status = ? AND task_type = ? ORDER BY value DESC, seq DESC LIMIT ?", status, task_type, limit
        )

    def same_text(self, lesson: Lesson) -> list[Lesson]:
        return self._lessons("AND text_key = ?", _text_key(lesson.task_type, lesson.text))

    def same_feedback(self, lesson: Lesson) -> list[Lesson]:
        key = _text_key(lesson.task_type, lesson.feedback)
        return self._lessons("AND feedback_key = ? LIMIT ?", key, _RECENT) if key else []

    def recent(self, task_type: str | None) -> list[Lesson]:
        """A fixed number, so that a write costs the same in a store of any size."""
        return self._lessons("AND task_type = ? ORDER BY seq DESC LIMIT ?", task_type or "", _RECENT)

    def due(self) -> list[Lesson]:
        return self._lessons("AND due_at <= ?", now().timestamp())

    def least_valuable(self, limit: int) -> list[Lesson]:
        return self._lessons("AND status IN ('active', 'candidate') ORDER BY value, seq LIMIT ?", limit)

    def with_outcomes(self) -> list[Lesson]:
        return self._lessons("AND outcomes > 0 ORDER BY seq")

    def statuses(self) -> dict[str, int]:
        return dict(self.db.run("SELECT status, count(*) FROM reflexion_lessons WHERE ns = ? GROUP BY status", self.ns))

    def save(self, lesson: Lesson, *events: Event) -> Lesson:
        """Write a lesson and the events that explain it, and keep the full-text index in step."""
        old, live = self.find(lesson.id), lesson.status != "retired"
        deadlines = [lesson.expires_at, lesson.trial_ends_at if lesson.status == "candidate" else None]
        columns = {
            "status": lesson.status,
            "task_type": lesson.task_type or "",
            "text_key": _text_key(lesson.task_type, lesson.text),
            "feedback_key": _text_key(lesson.task_type, lesson.feedback),
            "value": lesson.confidence + 0.1 * (lesson.status == "active"),
            "outcomes": sum(tally.uses + tally.withheld for tally in lesson.credit.values()),
            "due_at": min((moment.timestamp() for moment in deadlines if moment and live), default=None),
            "data": lesson.model_dump_json(),
        }
        ((seq,),) = self.db.run(
            f"INSERT INTO reflexion_lessons (ns, id, {', '.join(columns)}) VALUES (?, ?{', ?' * len(columns)}) "
            f"ON CONFLICT (ns, id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)} RETURNING seq",
            *(self.ns, lesson.id, *columns.values()),
        )
        was_live = old is not None and old.status != "retired"
        before, after = (
            searchable(old) if old and was_live else frozenset(),
            searchable(lesson) if live else frozenset(),
        )
        if before != after or was_live != live:
            if before:
                self.db.index_terms(seq, [])
            if after:
                self.db.index_terms(seq, [self.prefix + term for term in sorted(after)])
            changes = {f"term:{term}": 1 if term in after else -1 for term in before ^ after}
            self.count({**changes, "live": live - was_live, "length": len(after) - len(before)})
        for event in events:
            sql = "INSERT INTO reflexion_events (ns, lesson_id, data) VALUES (?, ?, ?)"
            self.db.run(sql, self.ns, lesson.id, event.model_dump_json())
        return lesson

    def history(self, lesson_id: str) -> list[Event]:
        sql = "SELECT data FROM reflexion_events WHERE ns = ? AND lesson_id = ? ORDER BY seq"
        return self._parse(Event, self.db.run(sql, self.ns, lesson_id))

    def erase_traces(self, lesson: Lesson) -> None:
        """Blank the episodes behind a lesson; delete its events, its vectors, and terms that no lesson has any more."""
        for episode in filter(None, map(self.episode, lesson.evidence)):
            blank = {"task": "", "answer": "", "feedback": [], "tags": [], "summary": ""}
            self.save_episode(episode.model_copy(update=blank))
        self.db.run("DELETE FROM reflexion_events WHERE ns = ? AND lesson_id = ?", self.ns, lesson.id)
        self.db.run("DELETE FROM reflexion_counts WHERE ns = ? AND n = 0", self.ns)
        if self.db.has_vectors():
            sql = (
                "DELETE FROM reflexion_vectors WHERE seq IN (SELECT seq FROM reflexion_lessons WHERE ns = ? AND id = ?)"
            )
            self.db.run(sql, self.ns, lesson.id)

    # Running totals, which spare every scan of a table

    def count(self, changes: dict[str, int]) -> None:
        self.db.run(
            f"INSERT INTO reflexion_counts VALUES {', '.join(['(?, ?, ?)'] * len(changes))} "
            "ON CONFLICT (ns, name) DO UPDATE SET n = reflexion_counts.n + excluded.n",
            *(value for name, change in changes.items() for value in (self.ns, name, change)),
        )

    def counts(self, names: Sequence[str]) -> list[int]:
        sql = f"SELECT name, n FROM reflexion_counts WHERE ns = ? AND name IN ({', '.join('?' * len(names))})"
        found = dict(self.db.run(sql, self.ns, *names)) if names else {}
        return [found.get(name, 0) for name in names]

    # Outcomes and episodes

    def add_outcome(self, outcome: Outcome) -> bool:
        """False if the run has been counted before."""
        task_type = outcome.task_type or ""
        is_new = self.db.run(
            "INSERT INTO reflexion_outcomes (ns, run_id, task_type, passed, at) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING RETURNING seq",
            *(self.ns, outcome.run_id, task_type, int(outcome.passed), outcome.at.isoformat()),
        )
        if is_new:
            self.count({f"runs:{task_type}": 1, f"passes:{task_type}": int(outcome.passed)})
        return bool(is_new)

    def outcomes(self) -> list[Outcome]:
        rows = self.db.run(
            "SELECT run_id, at, task_type, passed FROM reflexion_outcomes WHERE ns = ? ORDER BY seq", self.ns
        )
        return [
            Outcome(run_id=run_id, at=at, task_type=kind or None, passed=passed) for run_id, at, kind, passed in rows
        ]

    def verdicts(self) -> list[tuple[str, int]]:
        """Each outcome's task type and verdict, in order."""
        return self.db.run("SELECT task_type, passed FROM reflexion_outcomes WHERE ns = ? ORDER BY seq", self.ns)

    def episode(self, episode_id: str) -> Episode | None:
        rows = self.db.run("SELECT data FROM reflexion_episodes WHERE ns = ? AND id = ?", self.ns, episode_id)
        return next(iter(self._parse(Episode, rows)), None)

    def episodes(self) -> list[Episode]:
        return self._parse(Episode, self.db.run("SELECT data FROM reflexion_episodes WHERE ns = ? ORDER BY n", self.ns))

    def episode_count(self) -> int:
        return int(self.db.run("SELECT count(*) FROM reflexion_episodes WHERE ns = ?", self.ns)[0][0])

    def save_episode(self, episode: Episode, keep: int | None = None) -> None:
        """With `keep`, all but that many of the latest episodes are deleted."""
        latest = self.db.run("SELECT max(n) FROM reflexion_episodes WHERE ns = ?", self.ns)[0][0] or 0
        self.db.run(
            "INSERT INTO reflexion_episodes VALUES (?, ?, ?, ?) ON CONFLICT (ns, id) DO UPDATE SET data = excluded.data",
            *(self.ns, episode.id, latest + 1, episode.model_dump_json()),
        )
        if keep is not None:
            self.db.run("DELETE FROM reflexion_episodes WHERE ns = ? AND n <= ?", self.ns, latest + 1 - keep)
