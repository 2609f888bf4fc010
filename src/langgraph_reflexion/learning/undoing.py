"""Taking things out of a memory: a run, a lesson's text, or all that came from a person or after a time.

Only records are removed here. What was derived from them follows. Callers hold a write transaction.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from ..core.errors import ConfigError
from ..memory.records import Episode, Lesson, SignedReview
from ..memory.removals import removal_key
from ..memory.store import Store, namespaces_in
from .overview import reviewed_by
from .runs import Runs

Removed = dict[str, list[str]]
"""Ids, under `runs`, `feedback` (the runs that it was on), `examples` and `lessons`."""


class _Rehearsal(Exception):
    """Rolls a transaction back."""


@contextmanager
def writing(store: Store, dry_run: bool) -> Iterator[None]:
    """A write transaction which, in a dry run, is rolled back at its end."""
    with suppress(_Rehearsal), store.writing():
        yield
        if dry_run:
            raise _Rehearsal


def forget(runs: Runs, run_id: str) -> None:
    if not (runs.find(run_id) or runs.store.task_records.find(run_id)):
        raise ConfigError(f"There is no run or example {run_id!r:.60} in this memory.")
    remove_run(runs, run_id, runs.life.purge)
    runs.store.removals.add(removal_key(run_id))


def remove_run(runs: Runs, run_id: str, discard: Callable[[Lesson], object]) -> None:
    """Or a seed, by its id. `discard` gets each lesson that cannot stand without the run."""
    store = runs.store
    episode = store.find_run(run_id)
    for journal in store.journals:
        journal.delete(run_id)
    runs.replace_outcome(store.outcomes.find(run_id), None)
    runs.examples.remove(run_id)
    for lesson in store.mentioning(run_id):
        if lesson.reason != "purged" and not runs.life.drop_evidence(lesson, run_id):
            discard(lesson)
    # A lesson lists only its latest runs, and may have its example from an earlier one.
    for lesson in filter(None, map(store.find, episode.lessons_learned if episode else [])):
        if episode and lesson.example and lesson.example["task"] == episode.task:
            runs.life.change(lesson, "lost its example", example=None)
    if episode is None or episode.summary is not None:
        _drop_summaries(store, run_id)


def _drop_summaries(store: Store, run_id: str) -> None:
    """The other runs of its batch then wait for the next consolidation."""
    for journal in (store.episodes, store.reviewed_runs):
        for episode in journal.mentioning(run_id):
            if run_id in episode.summary_of and episode.id != run_id:
                journal.save(episode.model_copy(update={"summary": None, "summary_of": []}))


def purge(runs: Runs, lesson: Lesson) -> Lesson:
    """Erase a lesson's text, and that of the runs behind it."""
    store = runs.store
    for run_id in lesson.evidence:
        runs.examples.remove(run_id)
        _drop_summaries(store, run_id)
        episode = store.find_run(run_id)
        if episode:
            store.update_run(episode.blanked())
    return runs.life.purge(lesson)


def erase(store: Store) -> dict[str, int]:
    if store.namespace not in namespaces_in(store.db):
        raise ConfigError(f"There is no namespace {store.namespace!r:.60} in this memory.")
    held = {
        "runs": len({*(outcome.run_id for outcome in store.outcomes.all()), *(run.id for run in store.all_runs())}),
        "examples": sum(store.examples.statuses().values()),
        "lessons": sum(store.statuses().values()),
    }
    store.erase()
    return held


def revert(runs: Runs, since: datetime | None, by: str | None) -> Removed:
    """With `by`, only that person's feedback. Without, all feedback, runs, seeds and lessons since the time."""
    store = runs.store
    episodes = store.all_runs()
    if by is not None:
        episodes = reviewed_by(episodes, by)
    lessons_before = {lesson.id for lesson in store.all()}
    examples_before = {record.id: record.answer for record in store.task_records.all() if record.answer}
    removed: Removed = {"runs": [], "feedback": []}

    def is_meant(review: SignedReview) -> bool:
        return by in (None, review.by) and (since is None or review.at >= since)

    for episode in episodes:
        if any(map(is_meant, episode.reviews)):
            removed["feedback"].append(episode.id)
            _withdraw_reviews(runs, episode, is_meant)
    if by is None and since is not None:
        removed["runs"] = _revert_runs(runs, episodes, since)
        _revert_additions(runs, since)
    examples_after = {record.id: record.answer for record in store.task_records.all()}
    removed["examples"] = [key for key, answer in examples_before.items() if examples_after.get(key) != answer]
    removed["lessons"] = sorted(lessons_before - {lesson.id for lesson in store.all()})
    return removed


def _withdraw_reviews(runs: Runs, episode: Episode, is_meant: Callable[[SignedReview], bool]) -> None:
    for review in filter(is_meant, episode.reviews):
        runs.store.removals.add(removal_key(episode.id, review.at))
    kept = [review for review in episode.reviews if not is_meant(review)]
    runs.settle(episode.model_copy(update={"reviews": kept}))


def _revert_runs(runs: Runs, episodes: list[Episode], since: datetime) -> list[str]:
    begun = [episode.id for episode in episodes if episode.at >= since]
    run_ids = list(dict.fromkeys([*(outcome.run_id for outcome in runs.store.outcomes.all(since)), *begun]))
    for run_id in reversed(run_ids):
        remove_run(runs, run_id, runs.life.remove)
        runs.store.removals.add(removal_key(run_id))
    return run_ids


def _revert_additions(runs: Runs, since: datetime) -> None:
    """Seeds, and lessons that no run or comment accounts for."""
    store = runs.store
    for record in store.task_records.all(since):
        if record.created_at >= since:
            runs.examples.remove(record.id)
            store.removals.add(removal_key(record.id))
        else:  # An older seed, given again.
            runs.examples.put(record.model_copy(update={"updated_at": record.created_at}))
            store.removals.add(removal_key(record.id, record.updated_at))
    for lesson in reversed(store.all()):
        if lesson.created_at >= since and not (lesson.is_comment and lesson.evidence):
            runs.life.remove(store.get(lesson.id))
