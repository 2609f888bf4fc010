"""One namespace: its lessons, with its examples and runs beside them. Callers hold the transaction."""

import json
from contextlib import AbstractContextManager

from ..core.errors import ConfigError
from .database import Database
from .journal import Episodes, Outcomes
from .records import Event, Lesson, Outcome, now
from .shelf import ExampleShelf, Shelf, key_of, parsed, text_key
from .terms import specific_terms


class Store(Shelf[Lesson]):
    model = Lesson

    def __init__(self, database: Database, namespace: str) -> None:
        # As JSON, a name is ASCII whatever it holds, and with a suffix it can be no other namespace's.
        super().__init__(database, json.dumps(namespace), key_of(namespace)[:10])
        self.examples = ExampleShelf(database, f"{self.ns}:examples", key_of(namespace, "examples")[:10])
        self.episodes = Episodes(database, self.ns)
        self.open_runs = Episodes(database, f"{self.ns}:open")
        """Runs that have begun and not ended, so that feedback on them has somewhere to go."""
        self.outcomes = Outcomes(database, self.ns)

    def reading(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    def writing(self) -> AbstractContextManager[None]:
        return self.db.transaction(writing=self.ns)

    def terms(self, item: Lesson) -> frozenset[str]:
        return specific_terms(" ".join([item.text, item.feedback, item.task, *item.tags]))

    def embeddable(self, item: Lesson) -> str:
        return f"{item.text}\n{item.task}".strip()

    def get(self, lesson_id: str) -> Lesson:
        if (lesson := self.find(lesson_id)) is None:
            raise ConfigError(f"There is no lesson {lesson_id!r:.60} in this memory.")
        return lesson

    def like_text(self, lesson: Lesson) -> list[Lesson]:
        """Those of its task type whose text is the same but for case and spacing."""
        return self.select("AND text_key = ?", text_key(lesson.task_type, lesson.text))

    def like_feedback(self, lesson: Lesson) -> list[Lesson]:
        key = text_key(lesson.task_type, lesson.feedback)
        return self.select("AND feedback_key = ? LIMIT 40", key) if key else []

    def mentioning(self, run_id: str) -> list[Lesson]:
        """The lessons with a run among their evidence. It reads every row, as their episode may be gone."""
        quoted = json.dumps(run_id, ensure_ascii=False)
        return [x for x in self.select("AND replace(data, ?, '') != data", quoted) if run_id in x.evidence]

    def due(self) -> list[Lesson]:
        return self.select("AND due_at <= ?", now().timestamp())

    def least_valuable(self, limit: int) -> list[Lesson]:
        return self.select("AND status IN ('active', 'candidate') ORDER BY value, seq LIMIT ?", limit)

    def with_outcomes(self) -> list[Lesson]:
        return self.select("AND outcomes > 0 ORDER BY seq")

    def save(self, lesson: Lesson, *events: Event) -> Lesson:
        """Write a lesson and the events that explain it."""
        deadlines = [lesson.expires_at, lesson.trial_ends_at if lesson.status == "candidate" else None]
        self._put(
            lesson,
            text_key=text_key(lesson.task_type, lesson.text),
            feedback_key=text_key(lesson.task_type, lesson.feedback),
            value=lesson.confidence + 0.1 * (lesson.status == "active"),
            outcomes=sum(tally.uses + tally.withheld for tally in lesson.credit.values()),
            due_at=min((at.timestamp() for at in deadlines if at and lesson.status != "retired"), default=None),
        )
        for event in events:
            sql = "INSERT INTO reflexion_events (ns, lesson_id, data) VALUES (?, ?, ?)"
            self.db.run(sql, self.ns, lesson.id, event.model_dump_json())
        return lesson

    def history(self, lesson_id: str) -> list[Event]:
        sql = "SELECT data FROM reflexion_events WHERE ns = ? AND lesson_id = ? ORDER BY seq"
        return parsed(self.db, Event, self.db.run(sql, self.ns, lesson_id))

    def erase_traces(self, lesson: Lesson) -> None:
        """Blank the runs behind a lesson; delete their examples, and its events and vectors."""
        for run_id in lesson.evidence:
            self.erase_example(run_id)
            for episodes in (self.episodes, self.open_runs):
                if episode := episodes.find(run_id):
                    episodes.save(episode.blanked())
        self.db.run("DELETE FROM reflexion_events WHERE ns = ? AND lesson_id = ?", self.ns, lesson.id)
        self.drop_traces(lesson.id)

    def erase_example(self, example_id: str) -> None:
        if example := self.examples.find(example_id):
            self.examples.delete(example)
            self.examples.drop_traces(example_id)

    def count_outcome(self, outcome: Outcome, sign: int = 1) -> None:
        task_type = outcome.task_type or ""
        self.count({f"runs:{task_type}": sign, f"passes:{task_type}": sign * outcome.passed})
