"""The memory as its users see it."""

import os
import random
import uuid
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from ..core import limits, prompts
from ..core.errors import ConfigError, StoreError, check_count, describe
from ..core.labels import check_label, check_tags
from ..core.options import ReflexionOptions
from ..core.protocols import ChatModel
from ..core.records import LearnedLesson, Run
from ..core.secrets import redact
from ..core.text import estimate_tokens, shorten, storable
from ..memory import archive
from ..memory.database import Database
from ..memory.postgres import Postgres, is_postgres
from ..memory.records import Episode, Event, Example, Kind, Lesson, Outcome, Recall, Review, Shown, Status, now
from ..memory.shelf import TASK_CHARS_INDEXED, Shelf
from ..memory.sqlite import Sqlite
from ..memory.stats import statistics
from ..memory.store import Store
from ..memory.terms import specific_terms
from ..runtime import ledger
from . import examples as example_rules
from . import recall as retrieval
from . import showing
from .arguments import (
    checked_lesson,
    checked_namespace,
    checked_run_id,
    checked_text,
    checked_verdict,
    ids_of,
    moment_of,
)
from .consolidation import consolidate
from .credit import standing
from .feedback import reports_fault
from .lifecycle import TASK_CHARS, Lifecycle
from .runs import Runs
from .search import POOL

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_Path = str | os.PathLike[str]


class Memory:
    """Lessons and examples that last, each backed by outcomes. Safe to share between threads and processes.

    Args:
        location: A SQLite file, ":memory:", or a `postgresql://` URL.
        namespace: Memories in different namespaces of one database never see each other.
        embeddings: Any LangChain `Embeddings`, to recall by meaning as well as by words.
        review: Nothing that a run or its feedback teaches is shown until it is approved.
        holdout: The chance that a recalled lesson, or a run's examples, are withheld, so that `stats` can measure lift.
        capacity: The most lessons that are not retired. Past it, the least valuable retire.
        max_episodes: How many of the latest episodes are kept.
        max_examples: How many examples are kept. Retired ones go first, then the oldest, and a person's last.
    """

    def __init__(
        self,
        location: _Path = ":memory:",
        namespace: str = "default",
        embeddings: "Embeddings | None" = None,
        review: bool = False,
        holdout: float = 0.0,
        capacity: int | None = None,
        *,
        max_episodes: int = 10_000,
        max_examples: int = 100_000,
    ) -> None:
        if not isinstance(location, str | os.PathLike) or not (where := os.fspath(location)) or "\0" in where:
            raise ConfigError("A memory needs a file path, ':memory:' or a postgresql:// URL.")
        if "://" in where and not is_postgres(where):
            raise ConfigError(f"A memory's URL must begin with postgresql://, not {where.split('://')[0]}://.")
        checked_namespace(namespace)
        if not isinstance(holdout, int | float) or not 0 <= holdout < 1:
            raise ConfigError(f"holdout must be at least 0 and below 1, not {holdout!r}.")
        if embeddings is not None and not hasattr(embeddings, "embed_documents"):
            raise ConfigError(f"embeddings must be a LangChain Embeddings, not {type(embeddings).__name__}.")
        check_count("capacity", 1 if capacity is None else capacity)
        check_count("max_episodes", max_episodes)
        check_count("max_examples", max_examples)
        self._location, self._owns_database, self._vectors = where, True, None
        self._settings: dict[str, Any] = {"embeddings": embeddings, "review": review, "holdout": holdout}
        self._settings |= {"capacity": capacity, "max_episodes": max_episodes, "max_examples": max_examples}
        self._enter(Postgres(where) if is_postgres(where) else Sqlite(where), namespace)
        if embeddings is not None:
            from ..memory.vectors import Vectors

            self._vectors = Vectors(self._store.db, embeddings)

    def _enter(self, database: Database, namespace: str) -> None:
        given, self._namespace, self._store = self._settings, namespace, Store(database, namespace)
        self._life = Lifecycle(self._store, given["review"], given["holdout"], given["capacity"])
        self._runs = Runs(self._life, given["max_episodes"], given["max_examples"])

    def scoped(self, namespace: str) -> Self:
        """The same as opening this location with another namespace, but on the same connections and at no cost."""
        scope = object.__new__(type(self))
        vars(scope).update(vars(self), _owns_database=False)
        scope._enter(self._store.db, checked_namespace(namespace))
        return scope

    def add(
        self,
        text: str,
        *,
        kind: Kind = "semantic",
        task_type: str | None = None,
        tags: Iterable[str] = (),
        expires_at: datetime | date | str | float | None = None,
        supersedes: Iterable[str] = (),
    ) -> Lesson:
        """Add a person's lesson, which is active at once. To edit a lesson, add the new text with `supersedes=[id]`."""
        lesson = checked_lesson(
            text, kind, task_type, tags, expires_at=moment_of(expires_at), supersedes=ids_of(supersedes)
        )
        with self._store.writing():
            for replaced in lesson.supersedes:
                self._store.get(replaced)
            return self._life.add(lesson)

    def propose(
        self,
        text: str,
        *,
        kind: Kind = "semantic",
        task_type: str | None = None,
        tags: Iterable[str] = (),
        expires_at: datetime | date | str | float | None = None,
        task: str = "",
    ) -> Lesson:
        """Add a model's lesson as a candidate, or return the known one that it repeats. `task` is where it came from."""
        lesson = checked_lesson(
            text, kind, task_type, tags, expires_at=moment_of(expires_at), task=shorten(redact(task), TASK_CHARS)
        )
        if not specific_terms(lesson.text) or reports_fault(lesson.text[:60]):
            raise ConfigError(
                "The lesson was rejected as vague or a mere error. State one rule that holds for other tasks."
            )
        with self._store.writing():
            return self._life.propose(lesson)

    def recall(
        self, task: str, *, task_type: str | None = None, tags: Iterable[str] = (), k: int = 3, max_tokens: int = 1000
    ) -> Recall:
        """The lessons that bear on a task, best first, each with its `why`: active ones, and one trial."""
        check_count("k", k)
        task_type, tags = check_label("task_type", task_type), check_tags(tags)
        near = self._near(self._store, task)
        self._expire()
        with self._store.reading():
            ranked = retrieval.ranked(self._life, task, task_type, tags, near)
        recalled = Recall()
        for lesson in retrieval.choose(ranked, k):
            if (size := estimate_tokens(" ".join({lesson.text, lesson.feedback}))) <= max_tokens:
                max_tokens -= size
                if self._life.holdout and random.random() < self._life.holdout:
                    recalled.withheld += (lesson.id,)
                else:
                    recalled.append(lesson)
        return recalled

    def record_outcome(
        self,
        lesson_ids: Iterable[str],
        *,
        passed: bool,
        run_id: str,
        task_type: str | None = None,
        withheld: Iterable[str] = (),
    ) -> bool:
        """Credit lessons with the verdict on a run's first attempt. Returns False if that run was already counted."""
        passed, run_id, task_type = checked_verdict(passed), checked_run_id(run_id), check_label("task_type", task_type)
        with self._store.writing():
            used, held = ([self._store.get(x).id for x in ids_of(ids)] for ids in (lesson_ids, withheld))
            shown = Shown(lessons=used, withheld=held)
            return self._runs.record_outcome(
                Outcome(run_id=run_id, at=now(), task_type=task_type, passed=passed, shown=shown)
            )

    def feedback(self, run_id: str, *, passed: bool, comment: str = "", correction: str | None = None) -> Episode:
        """A person's word on a run's answer, at any time after the run began. It overrules the evaluator and earlier words.

        A pass or a `correction`, the right answer, becomes an example. A `comment` becomes a candidate lesson.
        """
        review = Review(
            passed=checked_verdict(passed),
            comment=redact(checked_text("The comment", comment, limits.LESSON_CHARS).strip()) if comment else "",
            correction=None
            if correction is None
            else redact(checked_text("The correction", correction, limits.EXAMPLE_CHARS)),
        )
        with self._store.writing():
            episode = self._runs.review(checked_run_id(run_id), review)
            is_lost = correction is not None and not self._store.examples.same_task(episode.task_type, episode.task)
        if is_lost:
            _warn("The correction is recorded, but makes no example: its task is too long, or is not in the memory.")
        return episode

    def add_example(self, task: str, answer: str, *, task_type: str | None = None) -> Example:
        """Add a task with its right answer. It replaces that task's earlier example, or approves it if they agree."""
        example = Example(
            id=uuid.uuid4().hex[:12],
            task=checked_text("The task", task, limits.EXAMPLE_CHARS),
            answer=checked_text("The answer", answer, limits.EXAMPLE_CHARS),
            task_type=check_label("task_type", task_type),
            source="seeded",
            created_at=now(),
            updated_at=now(),
        )
        with self._store.writing():
            return example_rules.keep(self._store.examples, example, self._runs.max_examples)

    def examples(self, task: str | None = None, *, task_type: str | None = None, k: int = 3) -> list[Example]:
        """The `k` active examples nearest to a task, best first. With no task, all of every status, oldest first."""
        k, task_type = check_count("k", k), check_label("task_type", task_type)
        if task is not None:
            return self._nearest(task, task_type, k)
        with self._store.reading():
            return [x for x in self._store.examples.all() if task_type in (None, x.task_type)]

    def forget(self, run_id: str) -> None:
        """Erase a run for good: its episode, credit and example, and lessons that rest on it alone. Or an example, by id."""
        with self._store.writing():
            self._runs.forget(checked_run_id(run_id))
        self._scrub()

    def begin_run(
        self, run: Run, options: ReflexionOptions, is_research: bool = False, k: int = showing.LESSONS
    ) -> Run:
        """For the `Learner`: what a run is to be shown. From now on, feedback can name it."""
        task, task_type = run["task"], run.get("task_type")
        lessons = self.recall(
            task, task_type=task_type, tags=run.get("tags", []), k=k, max_tokens=options.lesson_tokens
        )
        nearest = (
            self._nearest(task, task_type, 3 * options.examples_shown, is_research) if options.examples_shown else []
        )
        with self._store.reading():
            trust = standing(self._store, task_type)
        update = showing.shown(run["run_id"], lessons, nearest, trust, self._life.holdout, options)
        try:
            with self._store.writing():
                self._runs.begin(run | update, is_research)
        except StoreError as error:
            _warn(f"The memory could not be written: {describe(error)}")
        return update

    def record_run(self, run: Run, learned: Sequence[LearnedLesson], instructions: str = "") -> list[Lesson]:
        """For the `Learner`: the outcome, the example, new candidates and the episode, once for each run."""
        with self._store.writing():
            return self._runs.end(run, learned, instructions)

    def get(self, id: str) -> Lesson:
        """Raises `ConfigError` if there is no such lesson, as does every method that takes an id."""
        self._expire()
        with self._store.reading():
            return self._store.get(id)

    def lessons(self, status: Status | None = None) -> list[Lesson]:
        """Oldest first. `status="candidate"` is the review queue."""
        if status not in (None, *get_args(Status)):
            raise ConfigError(f"status must be candidate, active or retired, not {status!r}.")
        self._expire()
        with self._store.reading():
            return self._store.all(status)

    def episodes(self) -> list[Episode]:
        """Oldest first."""
        with self._store.reading():
            return self._store.episodes.all()

    def history(self, id: str) -> list[Event]:
        """Every change to a lesson, oldest first."""
        with self._store.reading():
            return self._store.history(self._store.get(id).id)

    def stats(self) -> dict[str, Any]:
        """`counts`, `examples`, learning curves under `task_types`, the lift of `lessons` that have outcomes, and `insights`."""
        self._expire()
        with self._store.reading():
            figures = statistics(self._store)
            for name, progress in figures["task_types"].items():
                progress["stepped_back"] = standing(self._store, name) == "stepped back"
                if progress["stepped_back"]:
                    figures["insights"].append(
                        f"{name or 'Untyped tasks'}: runs went worse with the memory than without, so it has stepped back."
                    )
            return figures

    def approve(self, id: str) -> Lesson:
        """Make a candidate active."""
        with self._store.writing():
            lesson = self._store.get(id)
            if lesson.status == "retired":
                raise ConfigError(f"Lesson {id} is retired ({lesson.reason}). Use restore to bring it back.")
            return lesson if lesson.status == "active" else self._life.activate(lesson, "approved")

    def retire(self, id: str, reason: str = "retired by a person") -> Lesson:
        """Stop recalling a lesson. Its text and history stay."""
        with self._store.writing():
            lesson = self._store.get(id)
            return lesson if lesson.status == "retired" else self._life.retire(lesson, shorten(storable(reason), 500))

    def restore(self, id: str) -> Lesson:
        """Make a retired lesson active."""
        with self._store.writing():
            lesson = self._store.get(id)
            if not lesson.text:
                raise ConfigError(f"Lesson {id} was purged; its text is gone.")
            return self._life.restore(lesson) if lesson.status == "retired" else lesson

    def purge(self, id: str) -> Lesson:
        """Erase a lesson's text, and that of the runs behind it, for good. A marker stays."""
        with self._store.writing():
            marker = self._life.purge(self._store.get(id))
        self._scrub()
        return marker

    def consolidate(self, llm: ChatModel, *, prompt: str = prompts.CONSOLIDATE) -> dict[str, Any]:
        """Summarise new episodes, and draw principles and step lists from them.

        Returns the number of `episodes` read, the ids of the `candidates` written, and `warnings`.
        """
        return consolidate(self._life, llm, prompt)

    def export_to(self, folder: _Path) -> Path:
        """Write the namespace as a tree of JSON files, history included."""
        archive.export_to(self._store, root := Path(folder).expanduser())
        return root

    def import_from(self, folder: _Path) -> int:
        """Read an export, all or nothing. Returns how many lessons were added or brought up to date."""
        return archive.import_from(self._store, Path(folder).expanduser())

    def close(self) -> None:
        """Closes its scopes too. On a scope, this does nothing."""
        if self._owns_database:
            self._store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self._store.db.name!r}, namespace={self._namespace!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker on another machine gets its own connection."""
        if not is_postgres(self._location):
            raise ConfigError(
                "A SQLite memory cannot go to a cluster: each machine would get its own file, and SQLite's locks are "
                "not safe on a network disk. Use a postgresql:// URL."
            )
        return partial(Memory, **self._settings), (self._location, self._namespace)

    def _expire(self) -> None:
        with self._store.reading():
            is_due = bool(self._store.due())
        if is_due:
            with self._store.writing():
                self._life.expire()

    def _scrub(self) -> None:
        with self._store.db.guarded():
            self._store.db.scrub()

    def _nearest(self, task: str, task_type: str | None, k: int, is_research: bool = False) -> list[Example]:
        near = self._near(self._store.examples, task, task_type, k)
        with self._store.reading():
            found = example_rules.nearest(self._store.examples, task, task_type, near, k, any_of_type=not is_research)
        return [x for x in found if not is_research or x.source != "passed"]

    def _near(self, shelf: Shelf[Any], task: str, task_type: str | None = None, k: int = 0) -> dict[int, float]:
        if not isinstance(task, str):
            raise ConfigError(f"The task must be a string, not {type(task).__name__}.")
        try:
            return (
                self._vectors.similar(shelf, task[:TASK_CHARS_INDEXED], max(POOL, k), task_type)
                if self._vectors
                else {}
            )
        except StoreError:
            raise
        except Exception as error:
            _warn(f"The embedder failed, so the memory was searched by words alone: {describe(error)}")
            return {}


def _warn(message: str) -> None:
    (ledger.warn if ledger.current.get() else partial(warnings.warn, stacklevel=3))(message)
