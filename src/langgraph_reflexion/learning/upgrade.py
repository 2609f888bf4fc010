"""Records of formats 1 and 2, brought to format 3. One conversion serves stored memories and exports."""

import json
from collections import Counter, defaultdict
from dataclasses import replace

from ..memory.contents import FORMAT, Contents, contents_of
from ..memory.database import TABLES_BY_NAMESPACE, Database
from ..memory.records import Episode, Lesson, Outcome, Shown, SignedReview, TaskRecord
from ..memory.shelf import parsed
from ..memory.store import Store, namespaces_in
from ..memory.task_records import task_key
from .task_examples import TaskExamples

_VERDICT_EVENTS = {"passed", "failed", "passed without it", "failed without it"}


def upgraded(old: Contents) -> Contents:
    if old.format >= FORMAT:
        return old
    examples = {record.id: record for record in old.task_records}
    batches: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for episode in old.episodes:
        if episode.summary:
            batches[episode.task_type, episode.summary].append(episode.id)

    def with_verdicts_apart(episode: Episode) -> Episode:
        """A review overwrote the evaluator's verdict, and had no time or author of its own."""
        batch = batches.get((episode.task_type, episode.summary or ""), [])
        fields: dict[str, object] = {"summary_of": batch, "checked": episode.passed, "checked_first": episode.first_try}
        example = examples.get(episode.id)
        is_waiting = example is not None and example.status == "candidate"
        if episode.review:
            at = example.created_at if example else episode.at
            fields["reviews"] = [SignedReview(**dict(episode.review), at=at, needs_approval=is_waiting)]
            fields |= {"checked": None, "checked_first": episode.first_try if episode.is_retry else None}
        return episode.model_copy(update=fields | {"needs_approval": is_waiting})

    new = replace(
        old,
        format=FORMAT,
        episodes=list(map(with_verdicts_apart, old.episodes)),
        open_runs=list(map(with_verdicts_apart, old.open_runs)),
    )
    runs = {episode.id: episode for episode in [*new.open_runs, *new.episodes]}
    new.lessons = [_lesson(lesson, runs) for lesson in old.lessons]
    new.outcomes = _outcomes(new, runs)
    return new


def _lesson(lesson: Lesson, runs: dict[str, Episode]) -> Lesson:
    """Say where it came from, which was not kept."""
    sources = [runs[run_id] for run_id in lesson.evidence if run_id in runs]
    if any(run.review and run.review.comment == lesson.text for run in sources):
        return lesson.model_copy(update={"is_comment": True})
    if lesson.text == lesson.feedback or not lesson.text:
        return lesson
    is_consolidated = not lesson.task and not lesson.feedback
    batch = {run_id for run in sources for run_id in run.summary_of}
    drawn_from = sorted({*lesson.evidence, *batch}) if is_consolidated else lesson.evidence[:1]
    return lesson.model_copy(update={"drawn_from": drawn_from})


def _outcomes(contents: Contents, runs: dict[str, Episode]) -> list[Outcome]:
    """A run that nobody judged had no outcome. The examples that a run was shown have their strikes already."""
    credited: dict[str, dict[str, str]] = defaultdict(dict)
    for lesson_id, history in contents.histories.items():
        for event in history:
            if event.action in _VERDICT_EVENTS:
                credited[event.detail.removeprefix("run ")][lesson_id] = event.action
    outcomes = []
    for outcome in contents.outcomes:
        actions = credited[outcome.run_id]
        withheld = [lesson_id for lesson_id, action in actions.items() if action.endswith("without it")]
        shown = Shown(lessons=[lesson_id for lesson_id in actions if lesson_id not in withheld], withheld=withheld)
        run = runs.get(outcome.run_id)
        checked = run.checked_first if run and run.review else outcome.passed
        outcomes.append(outcome.model_copy(update={"shown": shown, "checked": checked}))
    judged = {outcome.run_id for outcome in outcomes}
    silent = [
        Outcome(run_id=episode.id, at=episode.at, task_type=episode.task_type, passed=None, aided=episode.aided)
        for episode in contents.episodes
        if episode.id not in judged
    ]
    return [*outcomes, *silent]


def upgrade_database(database: Database) -> None:
    """The caller holds the transaction, in which the tables of format 3 have just been made."""
    for namespace in namespaces_in(database, (*TABLES_BY_NAMESPACE, "reflexion_outcomes")):
        store = Store(database, namespace)
        old = replace(contents_of(store), format=2, outcomes=_old_outcomes(store))
        old.task_records = [TaskRecord(**dict(example)) for example in store.examples.all()]
        new = upgraded(old)
        for before, lesson in zip(old.lessons, new.lessons, strict=True):
            if lesson != before or lesson.on_hold:
                store.save(lesson)
        for journal, episodes in zip(store.journals, new.journals, strict=True):
            for episode in episodes:
                journal.save(episode)
        for outcome in new.outcomes:
            store.outcomes.save(outcome)
        _keep_records(store, new.task_records)
    database.run("DROP TABLE reflexion_outcomes")


def _keep_records(store: Store, records: list[TaskRecord]) -> None:
    """An import could give one task two examples."""
    per_task = Counter(task_key(record.task_type, record.task) for record in records)
    for record in records:
        store.task_records.save(record)
    for record in records:
        if per_task[task_key(record.task_type, record.task)] > 1:
            TaskExamples(store, limit=len(records)).derive(record)


def _old_outcomes(store: Store) -> list[Outcome]:
    names = ("run_id", "at", "task_type", "passed", "aided")
    rows = store.db.run(f"SELECT {', '.join(names)} FROM reflexion_outcomes WHERE ns = ? ORDER BY seq", store.ns)
    fields = [dict(zip(names, row, strict=True)) for row in rows]
    return parsed(store.db, Outcome, [(json.dumps(row | {"task_type": row["task_type"] or None}),) for row in fields])
