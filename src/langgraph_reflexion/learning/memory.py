"""The memory as its users see it."""

import os
import random
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from ..core import limits, prompts
from ..core.errors import ConfigError, StoreError, check_count, describe
from ..core.labels import check_label, check_tags
from ..core.protocols import ChatModel
from ..core.records import LearnedLesson, Run
from ..core.secrets import redact
from ..core.text import estimate_tokens, shorten, storable
from ..memory import archive
from ..memory.postgres import Postgres, is_postgres
from ..memory.records import Episode, Event, Kind, Lesson, Outcome, Recall, Status, now
from ..memory.sqlite import Sqlite
from ..memory.stats import statistics
from ..memory.store import Store
from ..runtime import ledger
from . import recall as retrieval
from .consolidation import consolidate
from .lifecycle import TASK_CHARS, Lifecycle, new_lesson
from .quality import objection

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_EPISODE_CHARS = 2_000
_Path = str | os.PathLike[str]


class Memory:
    """Lessons that last, each backed by outcomes. Safe to share between threads and processes.

    Args:
        location: A SQLite file, ":memory:", or a `postgresql://` URL.
        namespace: Memories in different namespaces of one database never see each other.
        embeddings: Any LangChain `Embeddings`, to recall by meaning as well as by words.
        review: Candidates wait for `approve` and are never tried.
        holdout: The chance that a recalled lesson is withheld, which lets `stats` measure its lift.
        capacity: The most lessons that are not retired. Past it, the least valuable retire.
        max_episodes: How many of the latest episodes are kept.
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
    ) -> None:
        if not isinstance(location, str | os.PathLike) or not (where := os.fspath(location)) or "\0" in where:
            raise ConfigError("A memory needs a file path, ':memory:' or a postgresql:// URL.")
        if "://" in where and not is_postgres(where):
            raise ConfigError(f"A memory's URL must begin with postgresql://, not {where.split('://')[0]}://.")
        if check_label("namespace", namespace) is None and namespace != "":
            raise ConfigError("namespace must be a string.")
        if not isinstance(holdout, int | float) or not 0 <= holdout < 1:
            raise ConfigError(f"holdout must be at least 0 and below 1, not {holdout!r}.")
        if embeddings is not None and not hasattr(embeddings, "embed_documents"):
            raise ConfigError(f"embeddings must be a LangChain Embeddings, not {type(embeddings).__name__}.")
        check_count("capacity", 1 if capacity is None else capacity)
        check_count("max_episodes", max_episodes)
        self._arguments = where, namespace, embeddings, review, holdout, capacity
        self._max_episodes = max_episodes
        self._store = Store(Postgres(where) if is_postgres(where) else Sqlite(where), namespace)
        self._life = Lifecycle(self._store, review, holdout, capacity)
        self._vectors = None
        if embeddings is not None:
            from ..memory.vectors import Vectors

            self._vectors = Vectors(self._store, embeddings)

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
        lesson = _lesson(text, kind, task_type, tags, expires_at=_moment(expires_at), supersedes=_ids(supersedes))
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
        lesson = _lesson(
            text, kind, task_type, tags, expires_at=_moment(expires_at), task=shorten(redact(task), TASK_CHARS)
        )
        if fault := objection(shorten(lesson.text, 500), task):
            raise ConfigError(
                f"The lesson was rejected as {fault}. State one specific rule that holds for other tasks."
            )
        with self._store.writing():
            return self._life.propose(lesson)

    def recall(
        self, task: str, *, task_type: str | None = None, tags: Iterable[str] = (), k: int = 3, max_tokens: int = 1000
    ) -> Recall:
        """The lessons that bear on a task, best first, each with its `why`: active ones, and at most one on trial."""
        check_count("k", k)
        if not isinstance(task, str):
            raise ConfigError(f"The task must be a string, not {type(task).__name__}.")
        task_type, tags, query = check_label("task_type", task_type), check_tags(tags), self._embed(task)
        self._expire()
        with self._store.reading():
            near = self._vectors.similar(query, retrieval.POOL) if self._vectors and query is not None else {}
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
        if not isinstance(passed, bool) or not check_label("run_id", run_id):
            raise ConfigError("An outcome needs passed=True or False, and a run_id that is unique to the run.")
        outcome = Outcome(run_id=run_id, at=now(), task_type=check_label("task_type", task_type), passed=passed)
        with self._store.writing():
            return self._life.record(outcome, _ids(lesson_ids), _ids(withheld))

    def record_run(self, run: Run, learned: Sequence[LearnedLesson]) -> list[Lesson]:
        """The `learn` stage's whole write: the outcome, new candidates and the episode, once for each run."""
        store, withheld, (episode, lessons) = self._store, run.get("lessons_withheld", []), _records(run, learned)
        with store.writing():
            if known := store.episode(episode.id):
                return [store.get(lesson_id) for lesson_id in known.lessons_learned]
            if episode.first_try is not None:
                outcome = Outcome(
                    run_id=episode.id, at=episode.at, task_type=episode.task_type, passed=episode.first_try
                )
                used, held = ([i for i in ids if store.find(i)] for ids in (episode.lessons_used, withheld))
                if not self._life.record(outcome, used, held, episode.task):
                    return []
            kept = list({lesson.id: lesson for lesson in map(self._life.propose, lessons)}.values())
            store.save_episode(episode.model_copy(update={"lessons_learned": [x.id for x in kept]}), self._max_episodes)
            return kept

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
            return self._store.lessons(status)

    def episodes(self) -> list[Episode]:
        """Oldest first."""
        with self._store.reading():
            return self._store.episodes()

    def history(self, id: str) -> list[Event]:
        """Every change to a lesson, oldest first."""
        with self._store.reading():
            return self._store.history(self._store.get(id).id)

    def stats(self) -> dict[str, Any]:
        """`counts`, learning curves under `task_types`, the lift of `lessons` that have outcomes, and `insights`."""
        self._expire()
        with self._store.reading():
            return statistics(self._store)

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
        """Erase a lesson's text, and that of the episodes behind it, for good. A marker stays."""
        with self._store.writing():
            marker = self._life.purge(self._store.get(id))
        with self._store.db.guarded():
            self._store.db.scrub()
        return marker

    def consolidate(self, llm: ChatModel, *, prompt: str = prompts.CONSOLIDATE) -> dict[str, Any]:
        """Summarise new episodes, draw principles and step lists from them, and merge near duplicates.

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
        self._store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self._store.db.name!r}, namespace={self._arguments[1]!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker on another machine gets its own connection."""
        if not is_postgres(self._arguments[0]):
            raise ConfigError(
                "A SQLite memory cannot go to a cluster: each machine would get its own file, and SQLite's locks are "
                "not safe on a network disk. Use a postgresql:// URL."
            )
        return partial(Memory, max_episodes=self._max_episodes), self._arguments

    def _expire(self) -> None:
        with self._store.reading():
            is_due = bool(self._store.due())
        if is_due:
            with self._store.writing():
                self._life.expire()

    def _embed(self, task: str) -> Any:
        try:
            return self._vectors.embed_query(task[: 4 * TASK_CHARS]) if self._vectors else None
        except StoreError:
            raise
        except Exception as error:
            message = f"The embedder failed, so lessons were recalled by words alone: {describe(error)}"
            (ledger.warn if ledger.current.get() else partial(warnings.warn, stacklevel=3))(message)
            return None


def _records(run: Run, learned: Sequence[LearnedLesson]) -> tuple[Episode, list[Lesson]]:
    verdicts, task_type, tags = run.get("evaluations", []), run.get("task_type"), run.get("tags", [])
    task, answer = redact(storable(run["task"])), redact(storable(run["current_attempt"]))
    episode = Episode(
        id=run["run_id"],
        at=now(),
        task=shorten(task, _EPISODE_CHARS),
        task_type=task_type,
        tags=tags,
        answer=shorten(answer, _EPISODE_CHARS),
        attempts=len(run.get("attempts", [])),
        passed=verdicts[-1]["passed"] if verdicts else None,
        first_try=verdicts[0]["passed"] if verdicts else None,
        feedback=list(
            dict.fromkeys(shorten(v["feedback"], 500) for v in verdicts if not v["passed"] and v["feedback"])
        )[:5],
        lessons_used=[lesson["id"] for lesson in run.get("lessons_used", []) if lesson["id"]],
    )
    # A research answer may quote a page, and a page's words must not be carried into other tasks' prompts.
    is_example = episode.passed and not run.get("sources") and len(task) + len(answer) <= _EPISODE_CHARS
    origin = {"task": shorten(task, TASK_CHARS), "example": {"task": task, "answer": answer} if is_example else None}
    shared = {"evidence": [episode.id], "task_type": task_type, "tags": tags, **origin}
    return episode, [new_lesson(text=redact(x["text"]), feedback=x["feedback"], **shared) for x in learned]


def _lesson(text: str, kind: str, task_type: str | None, tags: Iterable[str], **fields: Any) -> Lesson:
    if not isinstance(text, str) or not text.strip():
        raise ConfigError("A lesson needs some text.")
    if len(text) > limits.LESSON_CHARS:
        raise ConfigError(f"The lesson has {len(text):,} characters; the limit is {limits.LESSON_CHARS:,}.")
    if kind not in get_args(Kind):
        raise ConfigError(f"kind must be semantic or procedural, not {kind!r}.")
    labels = {"task_type": check_label("task_type", task_type), "tags": check_tags(tags)}
    return new_lesson(text=storable(text.strip()), kind=kind, **labels, **fields)


def _ids(ids: Iterable[Any]) -> list[str]:
    return [ids] if isinstance(ids, str) else [item.id if isinstance(item, Lesson) else item for item in ids]


def _moment(value: datetime | date | str | float | None) -> datetime | None:
    """A time without a zone is local time."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        elif isinstance(value, int | float):
            value = datetime.fromtimestamp(value)
        elif isinstance(value, date) and not isinstance(value, datetime):
            value = datetime.combine(value, time())
        return None if value is None else value.astimezone()
    except (ValueError, OverflowError, OSError, AttributeError):
        raise ConfigError(f"expires_at must be a datetime or an ISO date such as 2030-01-31, not {value!r}.") from None
